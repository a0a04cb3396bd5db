"""One job on several processes, which torchrun starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor, nn

from c2a.gpus import too_few_gpus
from c2a.models.processes import world_size


@contextmanager
def process_group() -> Iterator[None]:
    if not dist.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        if (wanted := int(os.environ["LOCAL_WORLD_SIZE"])) > torch.cuda.device_count():
            raise too_few_gpus(wanted, torch.cuda.device_count())
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    yield
    dist.barrier()
    dist.destroy_process_group()


class Owner(nn.Module):
    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.owned = nn.ParameterList(parameters)

    def forward(self, loss: Tensor) -> Tensor:
        return loss


def averaging(parameters: list[nn.Parameter]) -> Callable[[Tensor], Tensor]:
    """Wraps a loss so that its backward pass averages these parameters' gradients over the processes.

    Each optimiser has a backward pass of its own, so each needs a DistributedDataParallel of its own.
    """
    if world_size() == 1:
        return lambda loss: loss
    return nn.parallel.DistributedDataParallel(Owner(parameters), find_unused_parameters=True)

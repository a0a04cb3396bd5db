"""Sums over the processes of one training job. With one process they change nothing."""

import torch
import torch.distributed as dist
from torch import Tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


class AllReduceSum(torch.autograd.Function):
    @staticmethod
    def forward(_: object, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(values)
        return values

    @staticmethod
    def backward(_: object, gradient: Tensor) -> Tensor:  # type: ignore[override]
        # Every process computes the same loss from the total, and their gradients are then averaged.
        return gradient * world_size()


class SharedSum(AllReduceSum):
    @staticmethod
    def backward(_: object, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return AllReduceSum.forward(None, gradient)


def shared_sum(values: Tensor) -> Tensor:
    """For a total that each process goes on to use on its own crops, and so has a gradient of its own for."""
    return SharedSum.apply(values)


def all_reduce_sum(values: Tensor) -> Tensor:
    return AllReduceSum.apply(values) if world_size() > 1 else values


def local_rows(count: int) -> slice:
    """This process's part of a batch of which each process holds `count` rows."""
    return slice(rank() * count, (rank() + 1) * count)

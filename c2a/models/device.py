"""The device on which networks run. A GPU that torch cannot use is an error, not a day on the CPU."""

import os
import re
from functools import cache

import numpy as np
import torch

from c2a.errors import UserError
from c2a.gpus import installed_gpus, visible_gpus
from c2a.progress import log

OLDEST_IN_CUDA_13 = (7, 5)
APPLE_SINCE = "2.13"  # earlier versions of torch cannot sample the detail branch's guide there


def unusable(cause: str, build: str) -> UserError:
    return UserError(
        f"{cause}. Install a torch that fits it:\n"
        f"  pip install uv && uv pip install --upgrade-package torch --reinstall-package torch"
        f' --reinstall-package torchvision --torch-backend={build} "torch>=2.11" torchvision\n'
        "To run on the CPU, put CUDA_VISIBLE_DEVICES= before the command."
    )


def has_kernels(capability: tuple[int, int], built: list[str]) -> bool:
    """Machine code serves later GPUs of its generation, and PTX serves all later ones."""
    matches = filter(None, (re.match(r"(sm|compute)_(\d+)(\d)", each) for each in built))
    targets = [(match[1], (int(match[2]), int(match[3]))) for match in matches]
    return not targets or any(  # AMD's builds name none
        target <= capability and (kind == "compute" or target[0] == capability[0]) for kind, target in targets
    )


def find_device() -> torch.device:
    if torch.cuda.is_available():
        capability = torch.cuda.get_device_capability()
        if not has_kernels(capability, torch.cuda.get_arch_list()):
            cause = f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}"
            raise unusable(cause, "cu126" if capability < OLDEST_IN_CUDA_13 else "auto")
        return torch.device("cuda", torch.cuda.current_device())
    if visible_gpus() and (names := installed_gpus()):
        reason = (
            f"its driver is too old for CUDA {torch.version.cuda}" if torch.version.cuda else "it lacks CUDA"
        )
        raise unusable(f"torch {torch.__version__} cannot use the {names[0]}, probably as {reason}", "auto")
    wants_cpu = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or "TORCHELASTIC_RUN_ID" in os.environ
    has_apple_gpu = torch.backends.mps.is_available() and torch.__version__ >= APPLE_SINCE
    return torch.device("mps" if has_apple_gpu and not wants_cpu else "cpu")


@cache
def best_device() -> torch.device:
    device = find_device()
    names = {"cpu": "the CPU", "mps": "Apple's GPU"}
    log.info(f"Running on {names.get(device.type) or torch.cuda.get_device_name()}.")
    return device


def to_device(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Without waiting for the work that a GPU has queued."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")

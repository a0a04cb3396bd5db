"""This machine's NVIDIA GPUs, found without torch, which takes seconds to import and may not see them."""

import os
import shutil
import subprocess
from itertools import takewhile

from c2a.errors import UserError


def installed_gpus() -> list[str]:
    """Their names."""
    if not shutil.which("nvidia-smi"):
        return []
    lines = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.splitlines()
    return [line.partition(": ")[2].partition(" (UUID")[0] for line in lines if line.startswith("GPU ")]


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return [str(number) for number in range(len(installed_gpus()))]
    listed = map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(","))
    return list(takewhile(lambda name: name.isdecimal() or name.startswith(("GPU-", "MIG-")), listed))


def jobs_per_gpu(given: object) -> int:
    if not str(given).isdecimal() or not int(str(given)):
        raise UserError(
            f"jobs_per_gpu is {given!r}. Give a number from 1 up, as in `--config jobs_per_gpu=4`."
        )
    return int(str(given))


def too_few_gpus(processes: int, gpus: int) -> UserError:
    return UserError(
        f"params.yaml: train.processes puts {processes} processes on one machine, each needs a GPU, and it"
        f" has {gpus}. Lower it, which changes no result."
    )

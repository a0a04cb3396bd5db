"""A training job's state on disk. It is replaced whole, so a kill or a full disk leaves the last one."""

import os
from pathlib import Path
from typing import Any

import torch

FILE = "checkpoint.pt"


def write_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{FILE}.part").open("wb") as draft:
        torch.save(state, draft)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, folder / FILE)


def read_checkpoint(folder: Path, device: torch.device) -> dict[str, Any] | None:
    return torch.load(folder / FILE, device, weights_only=True) if (folder / FILE).exists() else None

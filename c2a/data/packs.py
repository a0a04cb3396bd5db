"""HDF5 packs: arrays of any shape by name, read whole or one window at a time."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

FILE = "pack.h5"
NOT_ARRAYS = ("notes", "places")  # packs of version 0.1 also held an index


def write_pack(
    folder: Path, arrays: Iterable[tuple[str, np.ndarray]], notes: Callable[[], dict] = dict
) -> None:
    """`notes` is called last, so it can describe the arrays."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{FILE}"
    with h5py.File(draft, "w", locking=False) as file:
        for name, array in arrays:
            file.create_dataset(name, data=array)
        file["notes"] = json.dumps(notes())
    draft.replace(folder / FILE)


class Pack:
    """Arrays are named by their image's content hash, so that images, masks and maps pair by name."""

    def __init__(self, folder: Path) -> None:
        self.path = (folder / FILE).absolute()
        with h5py.File(self.path, locking=False) as file:
            self.notes: dict[str, Any] = json.loads(file["notes"][()])
            self.names: list[str] = sorted(name for name in file if name not in NOT_ARRAYS)

    @cached_property
    def file(self) -> h5py.File:
        return h5py.File(self.path, locking=False)

    def __getstate__(self) -> dict[str, Any]:
        """A data loader's worker opens the file for itself."""
        return {name: value for name, value in vars(self).items() if name != "file"}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.file[name][()]

    def lazy(self, name: str) -> h5py.Dataset:
        """It has the array's shape, and slicing it reads only that window."""
        return self.file[name]

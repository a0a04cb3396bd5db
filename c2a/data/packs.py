"""HDF5 packs: arrays of any shape by name, read one window at a time."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

FILE = "pack.h5"


def write_pack(
    folder: Path, arrays: Iterable[tuple[str, np.ndarray]], notes: Callable[[], dict] = dict
) -> None:
    """`notes` is asked last, so it can describe what went by."""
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
        self.path = folder / FILE
        self.handles: dict[int, h5py.File] = {}
        self.notes: dict[str, Any] = json.loads(self.file["notes"][()])
        self.names: list[str] = [name for name in self.file if name != "notes"]

    @property
    def file(self) -> h5py.File:
        # An HDF5 handle cannot cross into a loader's worker process.
        if os.getpid() not in self.handles:
            self.handles[os.getpid()] = h5py.File(self.path, locking=False)
        return self.handles[os.getpid()]

    def __getitem__(self, name: str) -> np.ndarray:
        """A view on the file, so that a crop reads only its own pages."""
        stored = self.file[name]
        return np.memmap(self.path, stored.dtype, "c", stored.id.get_offset(), stored.shape).view(np.ndarray)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"handles": {}}

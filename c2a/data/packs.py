"""HDF5 packs: arrays of any shape by name, read one window at a time."""

import json
import math
import mmap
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
    draft, places = folder / f".{FILE}", {}
    with h5py.File(draft, "w", locking=False) as file:
        for name, array in arrays:
            stored = file.create_dataset(name, data=array)
            places[name] = array.dtype.str, stored.id.get_offset(), array.shape
        file["places"] = json.dumps(places, sort_keys=True)  # quicker to ask than HDF5 is
        file["notes"] = json.dumps(notes())
    draft.replace(folder / FILE)


class Pack:
    """Arrays are named by their image's content hash, so that images, masks and maps pair by name."""

    def __init__(self, folder: Path) -> None:
        self.path = str((folder / FILE).absolute())
        with h5py.File(self.path, locking=False) as file:
            self.notes: dict[str, Any] = json.loads(file["notes"][()])
            self.places = json.loads(file["places"][()])
        self.names: list[str] = list(self.places)

    def __getitem__(self, name: str) -> np.ndarray:
        """A view on the file, so that a crop reads only its own pages, and they are let go with it."""
        dtype, offset, shape = self.places[name]
        start = offset - offset % mmap.ALLOCATIONGRANULARITY  # np.memmap does the same, in twice as long
        length = offset - start + math.prod(shape) * np.dtype(dtype).itemsize
        with open(self.path, "rb", buffering=0) as file:
            pages = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY, offset=start)
        return np.ndarray(shape, dtype, pages, offset - start)

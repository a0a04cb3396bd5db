"""TIFF files that are written a few rows at a time, as all their pages may not fit in memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from c2a.data.signatures import UNSIGNED, sign
from c2a.inference.outputs import unfinished

IMAGEJ_BYTES = 2**32 - 2**25  # larger files are BigTIFF, without ImageJ's metadata
WriteRows = Callable[[int, int, np.ndarray], None]  # a page's number, the first row's number, and the rows


@contextmanager
def paged_file(
    path: Path,
    axes: dict[str, int],
    dtype: type[np.generic],
    titles: list[str] | None = None,
    palette: list[int] | None = None,
) -> Iterator[WriteRows]:
    """`axes` are tifffile's letters with their lengths. The file appears only once it is whole."""
    import tifffile  # slow to import

    row_bytes = axes["X"] * axes.get("S", 1) * np.dtype(dtype).itemsize
    is_small = math.prod(axes.values()) * np.dtype(dtype).itemsize < IMAGEJ_BYTES
    try:
        written = tifffile.imwrite(
            unfinished(path),
            shape=tuple(axes.values()),
            dtype=dtype,
            imagej=is_small,
            bigtiff=not is_small,
            photometric="rgb" if "S" in axes else "palette" if palette else "minisblack",
            colormap=np.reshape(palette, (256, 3)).T.astype(np.uint16) * 257 if palette else None,
            metadata={"axes": "".join(axes), **({"Labels": titles} if titles else {})},
            software=UNSIGNED,
            returnoffset=True,
        )
        assert written
        with open(unfinished(path), "r+b") as file:

            def write(page: int, top: int, rows: np.ndarray) -> None:
                file.seek(written[0] + (page * axes["Y"] + top) * row_bytes)
                file.write(np.ascontiguousarray(rows, dtype).data)

            yield write
        sign(unfinished(path))
        unfinished(path).replace(path)
    finally:
        unfinished(path).unlink(missing_ok=True)

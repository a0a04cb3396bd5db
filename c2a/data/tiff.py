"""TIFF files as slices of height x width x bands, whichever way they lay these out on pages."""

import math
import os
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

BAND_AXES = "CSE"  # tifffile's letters for channels, samples and wavelengths
MAX_BANDS_AS_PAGES = 16  # where the file does not say that they are bands
ORIENTATION, NO_DATA = 274, 42113  # tags
GREY, RGB = 1, 2  # photometric interpretations
JPEG = (6, 7)  # kinds of compression
ALPHA = (1, 2)  # kinds of extra sample


class Layout(NamedTuple):
    pages: np.ndarray  # slices x the pages of each
    page_shape: tuple[int, ...]
    page_axes: str  # of a slice's pages once they are stacked
    size: tuple[int, int]  # upright
    bands: int
    has_alpha: bool
    is_lossy: bool
    is_described: bool  # the file says that its slices are depths or times
    is_picture: bool  # a palette, CMYK or the like, whose values are no intensities
    orientation: int
    no_data: float | None
    contiguous: tuple[int, str] | None  # the offset and type of pixels that are stored in one run


def may_be_tiff(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff"))


def is_tiff(path: str) -> bool:
    if not may_be_tiff(path):
        return False
    with open(path, "rb") as file:
        return file.read(2) in (b"II", b"MM")


def layout(path: str) -> Layout:
    stat = os.stat(path)
    return read_layout(path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))


@lru_cache(maxsize=100_000)
def read_layout(path: str, version: tuple[int, ...]) -> Layout:
    """Cached, or reading a stack would parse all its pages for each slice."""
    import tifffile  # slow to import

    with tifffile.TiffFile(path) as file:
        if not file.series[0].is_multifile:
            return layout_of(file)
    with tifffile.TiffFile(path, is_ome=False, is_mmstack=False) as file:
        return layout_of(file)


def layout_of(file: Any) -> Layout:
    first = file.series[0]
    page, alike = first.keyframe, [each for each in file.series if each.shape == first.shape]
    if any(each.shape != first.shape and 4 * each.keyframe.size > page.size for each in file.series):
        raise ValueError("its pages differ in size")  # much smaller ones are previews
    count = first.size // page.size
    lead = next(at for at in range(first.ndim + 1) if math.prod(first.shape[:at]) == count)
    is_contiguous = first.dataoffset is not None and len(alike) == 1
    numbers = range(count) if is_contiguous else [each.index for series in alike for each in series.pages]
    pages = np.reshape(numbers, (len(alike), *first.shape[:lead]))
    inner = [at + 1 for at in range(lead) if first.axes[at] in BAND_AXES]
    axes = "C" + page.axes
    if (
        first.kind == "shaped"
        and lead
        and axes == "CYX"
        and page.shape[1] <= MAX_BANDS_AS_PAGES < page.shape[0]
    ):
        inner, axes = [lead], "YXC"  # an array of height x width x bands was saved as a page for each row
    per_slice = math.prod(pages.shape[at] for at in inner)
    pages = np.moveaxis(pages, inner, range(-len(inner), 0)).reshape(-1, per_slice)
    if "Z" in axes:
        raise ValueError("its tiles have a depth")
    shape = dict(zip(axes, (per_slice, *page.shape), strict=True))
    orientation = int(page.tags.valueof(ORIENTATION, 1))
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in ALPHA
    is_plain = page.photometric in (GREY, RGB) and page.bitspersample >= 8
    return Layout(
        pages,
        page.shape,
        axes,
        (shape["X"], shape["Y"]) if orientation > 4 else (shape["Y"], shape["X"]),
        shape["C"] * shape.get("S", 1),
        has_alpha and shape["C"] == 1 and shape["S"] == (4 if page.photometric == RGB else 2),
        page.compression in JPEG,
        bool(set(first.axes) & set("ZT")),
        not is_plain and page.bitspersample <= 8 and per_slice == 1,
        orientation,
        float(page.tags[NO_DATA].value.replace(",", ".")) if NO_DATA in page.tags else None,
        (first.dataoffset, file.byteorder + first.dtype.char) if is_contiguous else None,
    )


def read_slice(path: str, index: int) -> np.ndarray:
    """Height x width x bands, upright, with the file's own values."""
    import tifffile

    found = layout(path)
    if found.contiguous:  # large ImageJ stacks describe only their first page
        offset, dtype = found.contiguous
        stored = np.memmap(path, dtype, "r", offset, (found.pages.size, *found.page_shape))
        pages = np.asarray(stored[found.pages[index]], np.dtype(dtype).newbyteorder("="))
    else:
        with tifffile.TiffFile(path, is_ome=False) as file:
            pages = np.stack([file.pages[int(number)].asarray() for number in found.pages[index]])
    values = np.moveaxis(pages, [found.page_axes.index(axis) for axis in "YX"], [0, 1])
    return upright(values.reshape(*values.shape[:2], -1), found.orientation)


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Applies one of the eight orientations of EXIF and TIFF."""
    rows, columns = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 6, 7), (2, 3, 7, 8)))
    return values[::rows, ::columns].swapaxes(0, int(orientation > 4))

"""The scale at which a network sees an image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

SMALLEST_FACTOR = 0.25  # shrinking further would erase small objects
SAME_KIND = 1.5


def scale_factor(side: int, short_side: Sequence[int]) -> float:
    """Brings a short side into the range. One number in place of a range is met exactly."""
    low, high = short_side
    factor = min(max(side, low), high) / side
    return factor if low == high else max(factor, SMALLEST_FACTOR)


def is_mosaic(shape: Sequence[int], largest_side: int | None) -> bool:
    """Much larger than every labelled image, and so taken to show more, and not to show it larger."""
    return largest_side is not None and min(shape[:2]) > SAME_KIND * largest_side


def scaled_size(
    shape: Sequence[int], short_side: Sequence[int], largest_side: int | None = None
) -> list[int]:
    side = largest_side if largest_side and is_mosaic(shape, largest_side) else min(shape[:2])
    return [round(length * scale_factor(side, short_side)) for length in shape[:2]]


def detail_size(shape: Sequence[int], encoded: Sequence[int], scale: float) -> list[int]:
    """For the detail branch: `scale`, but no coarser than the encoder's, and no finer than the file's."""
    return [
        min(max(round(length * scale), least), length) for length, least in zip(shape, encoded, strict=False)
    ]


def rescale(pixels: np.ndarray, short_side: Sequence[int]) -> np.ndarray:
    """An image or a mask at training scale."""
    return resize(pixels, scaled_size(pixels.shape, short_side))


def resize(pixels: np.ndarray, size: Sequence[int]) -> np.ndarray:
    if pixels.shape[:2] == tuple(size):
        return pixels
    resample = Image.Resampling.BILINEAR if pixels.ndim == 3 else Image.Resampling.NEAREST
    return np.array(Image.fromarray(pixels).resize((size[1], size[0]), resample))

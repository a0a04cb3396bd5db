"""Runs the detail branch over an image in tiles, whose margins make the result that of one pass."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from c2a.data.detail_crops import STRIDE
from c2a.inference.enlarge import Rows
from c2a.models.detail import HALO
from c2a.models.device import to_device

TILE_HEIGHT, TILE_WIDTH = 640, 1280
BAND_VALUES = 2**25  # of the probabilities of one row of tiles


def with_halo(start: int, step: int, length: int) -> tuple[slice, slice]:
    """A tile's pixels, which may end past the image, and the part of them that is kept."""
    first, stop = max(start - HALO, 0), min(start + step + HALO, length + -length % STRIDE)
    return slice(first, stop), slice(start - first, min(start + step, length) - first)


def centres(span: slice, length: int) -> np.ndarray:
    """Where the branch samples the guide, as shares of the image's side."""
    return np.arange(span.start + STRIDE / 2, span.stop, STRIDE) / length


def detailed(
    image: np.ndarray, guide: Rows, classes: int, compute: Callable[[Tensor, Tensor, Tensor], Tensor]
) -> Iterator[Tensor]:
    """Bands of probabilities from top to bottom. `compute` takes what `DetailBranch` takes."""
    height, width = image.shape[:2]
    step = int(np.clip(BAND_VALUES // (classes * width), 2 * HALO, TILE_HEIGHT)) // STRIDE * STRIDE
    for top in range(0, height, step):
        rows, kept_rows = with_halo(top, step, height)
        near, places = guide.around(centres(rows, height))
        down, tiles = (places + 0.5) / near.shape[1], []
        for left in range(0, width, TILE_WIDTH):
            columns, kept_columns = with_halo(left, TILE_WIDTH, width)
            across = to_device(centres(columns, width).astype(np.float32), near.device)
            grid = 2 * torch.stack(torch.meshgrid(across, down, indexing="xy"), -1) - 1
            margins = [(0, max(rows.stop - height, 0)), (0, max(columns.stop - width, 0)), (0, 0)]
            pixels = to_device(np.pad(image[rows, columns], margins, "edge"), near.device)
            probabilities = compute(pixels.permute(2, 0, 1)[None], near[None], grid[None])
            tiles.append(probabilities[0, :, kept_rows, kept_columns])
        yield torch.cat(tiles, 2)

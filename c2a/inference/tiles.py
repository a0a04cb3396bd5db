"""Runs a network over a large image in overlapping tiles, holding one row of tiles at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor


class Tiling(NamedTuple):
    """In pixels, each a multiple of the encoder's stride."""

    side: int
    overlap: int
    longest_uncut: int

    def spans(self, length: int) -> list[slice]:
        if length <= self.longest_uncut:
            return [slice(0, length)]
        starts = [*range(0, length - self.side, self.side - self.overlap), length - self.side]
        return [slice(start, start + self.side) for start in starts]

    def cuts(self, size: Sequence[int]) -> bool:
        return max(size[:2]) > self.longest_uncut


def tiling_for(stride: int, is_transformer: bool) -> Tiling:
    # A transformer's tiles are smaller: attention's cost grows with the square of their area.
    overlap = stride * (4 if is_transformer else 16)
    return Tiling(9 * overlap, overlap, 16 * overlap)


def taper(length: int, device: torch.device) -> Tensor:
    """A tile counts least at its edges, where it has the least context."""
    steps = torch.arange(1.0, length + 1, device=device)
    return torch.minimum(steps, steps.flip(0))


def window(picture: Image.Image, size: Sequence[int], rows: slice, columns: slice) -> np.ndarray:
    left, right = (edge * picture.width / size[1] for edge in (columns.start, columns.stop))
    top, bottom = (edge * picture.height / size[0] for edge in (rows.start, rows.stop))
    shape = (columns.stop - columns.start, rows.stop - rows.start)
    return np.array(picture.resize(shape, Image.Resampling.BILINEAR, (left, top, right, bottom)))


def blended(
    image: np.ndarray,
    size: Sequence[int],
    compute: Callable[[np.ndarray], Tensor],
    tiling: Tiling,
    shrink: int,
) -> Iterator[Tensor]:
    """Bands of the result from top to bottom, as channels x rows x columns.

    `compute` gives a tile's result at 1 / `shrink` of its size. The tiles are cut from the image as if it had
    `size`, a multiple of `shrink`, though it is never held at that size.
    """
    picture, (rows, columns) = Image.fromarray(image), map(tiling.spans, size)
    carried = None
    for span, following in zip(rows, [*rows[1:], None], strict=True):
        band = None  # weighted sums, with the weights as a last channel
        for across in columns:
            tile = compute(window(picture, size, span, across)).float()
            weight = torch.outer(*(taper(length, tile.device) for length in tile.shape[1:]))[None]
            if band is None:
                band = tile.new_zeros(len(tile) + 1, tile.shape[1], size[1] // shrink)
            band[..., across.start // shrink : across.stop // shrink] += torch.cat([tile * weight, weight])
        assert band is not None
        if carried is not None:
            band[:, : carried.shape[1]] += carried
        done = ((following.start if following else span.stop) - span.start) // shrink
        carried = band[:, done:].clone()
        yield band[:-1, :done].div_(band[-1:, :done])

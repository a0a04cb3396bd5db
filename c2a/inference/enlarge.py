"""From coarse probabilities to a mask of any size, in memory that grows with neither it nor the classes."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

VALUES_AT_ONCE = 2**21


def most_likely(bands: Iterable[Tensor], coarse_height: int, size: Sequence[int]) -> np.ndarray:
    """The best class after bilinear enlargement of the bands, which lie one below the other."""
    height, width = size
    labels = np.empty((height, width), np.uint8)
    sources = ((np.arange(height) + 0.5) * coarse_height / height - 0.5).clip(0, coarse_height - 1)
    top, done, last_row = 0, 0, None
    for band in bands:
        band = band if last_row is None else torch.cat([last_row, band], 1)
        end = int(np.searchsorted(sources, top + band.shape[1] - 1, side="right"))
        step = max(VALUES_AT_ONCE // (len(band) * width), 1)
        for start in range(done, end, step):
            rows = slice(start, min(start + step, end))
            labels[rows] = best_classes(enlarge_rows(band, sources[rows] - top, width)).cpu().numpy()
        top, done, last_row = top + band.shape[1] - 1, end, band[:, -1:]
    return labels


def enlarge_rows(band: Tensor, positions: np.ndarray, width: int) -> Tensor:
    above = torch.from_numpy(positions.astype(np.int64)).to(band.device)
    below = (above + 1).clamp(max=band.shape[1] - 1)
    rows = band[:, above].lerp_(band[:, below], torch.from_numpy(positions % 1)[:, None].to(band))
    return F.interpolate(rows, width, mode="linear")


def best_classes(planes: Tensor) -> Tensor:
    """Several times as fast as `argmax(0)` on a CPU."""
    labels, best = torch.zeros_like(planes[0], dtype=torch.uint8), planes[0].clone()
    for index, plane in enumerate(planes[1:], 1):
        torch.maximum(labels, (plane > best).view(torch.uint8).mul_(index), out=labels)
        torch.maximum(best, plane, out=best)
    return labels

"""From coarse probabilities to a mask of any size, in memory that grows with neither it nor the classes."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

VALUES_AT_ONCE = 2**21


def most_likely(bands: Iterable[Tensor], coarse_height: int, size: Sequence[int]) -> np.ndarray:
    """The best class after bilinear enlargement of bands of probabilities, which lie one below the other."""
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
            labels[rows] = enlarge_rows(band, sources[rows] - top, width).max(0).indices.cpu().numpy()
        top, done, last_row = top + band.shape[1] - 1, end, band[:, -1:]
    return labels


def enlarge_rows(band: Tensor, positions: np.ndarray, width: int) -> Tensor:
    """Bilinear samples of classes x rows x columns, at these fractional rows and at `width` columns."""
    first = int(positions[0])
    wide = F.interpolate(band[:, first : int(positions[-1]) + 2], width, mode="linear")
    rows = torch.from_numpy(positions - first).to(band.device)
    above, below = rows.long(), (rows.long() + 1).clamp(max=wide.shape[1] - 1)
    return torch.lerp(wide[:, above], wide[:, below], rows.frac().to(band.dtype)[:, None])

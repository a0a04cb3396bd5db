"""From coarse probabilities to a mask of any size, in memory that grows with neither it nor the classes."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

VALUES_AT_ONCE = 2**21
ROWS_AT_ONCE = 96  # the product below costs more a row with each row


def most_likely(bands: Iterable[Tensor], coarse_height: int, size: Sequence[int]) -> np.ndarray:
    """The best class after bilinear enlargement of bands of probabilities, which lie one below the other."""
    height, width = size
    labels = np.empty((height, width), np.uint8)
    sources = ((np.arange(height) + 0.5) * coarse_height / height - 0.5).clip(0, coarse_height - 1)
    top, done, last_row = 0, 0, None
    for band in bands:
        band = band if last_row is None else torch.cat([last_row, band], 1)
        end = int(np.searchsorted(sources, top + band.shape[1] - 1, side="right"))
        step = min(max(VALUES_AT_ONCE // (len(band) * width), 1), ROWS_AT_ONCE)
        for start in range(done, end, step):
            rows = slice(start, min(start + step, end))
            labels[rows] = best_classes(enlarge_rows(band, sources[rows] - top, width)).cpu().numpy()
        top, done, last_row = top + band.shape[1] - 1, end, band[:, -1:]
    return labels


def enlarge_rows(band: Tensor, positions: np.ndarray, width: int) -> Tensor:
    """Widens the few coarse rows, and mixes them by a matrix product: both beat enlarging in one call."""
    near = np.arange(int(positions[0]), min(int(positions[-1]) + 2, band.shape[1]))
    weights = torch.from_numpy((1 - np.abs(positions[:, None] - near)).clip(min=0)).to(band)
    return weights @ F.interpolate(band[:, near[0] : near[-1] + 1], width, mode="linear")


def best_classes(planes: Tensor) -> Tensor:
    """Overwrites the planes. It is many times as fast as `argmax(0)` on a CPU.

    Positive floats sort as their bits do, so a class can ride in its probability's last byte.
    """
    ranks = 255 - torch.arange(len(planes), dtype=torch.int32, device=planes.device)[:, None, None]
    return 255 - planes.view(torch.int32).bitwise_and_(-256).bitwise_or_(ranks).amax(0).byte()

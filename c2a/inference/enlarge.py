"""Maps that arrive in bands from top to bottom, so that a large image needs little memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.models.device import to_device

VALUES_AT_ONCE = 2**22


class Rows:
    """Reads on through bands of channels x rows x columns, and lets go of the rows that it has passed."""

    def __init__(self, bands: Iterable[Tensor], height: int) -> None:
        self.bands, self.height = iter(bands), height
        self.held, self.top = next(self.bands), 0

    def around(self, shares: np.ndarray) -> tuple[Tensor, Tensor]:
        """The rows that bilinear samples at these shares of the height need, and their places among them."""
        positions = (shares * self.height - 0.5).clip(0, self.height - 1)
        first, stop = int(positions[0]), min(int(positions[-1]) + 2, self.height)
        while self.top + self.held.shape[1] < stop:
            passed = min(first - self.top, self.held.shape[1])
            self.held, self.top = torch.cat([self.held[:, passed:], next(self.bands)], 1), self.top + passed
        places = to_device((positions - first).astype(np.float32), self.held.device)
        return self.held[:, first - self.top : stop - self.top], places


def enlarged(bands: Iterable[Tensor], height: int, size: Sequence[int]) -> Iterator[Tensor]:
    """A map of `height` rows, resized bilinearly."""
    rows, shares = Rows(bands, height), (np.arange(size[0]) + 0.5) / size[0]
    step = max(VALUES_AT_ONCE // (len(rows.held) * size[1]), 1)
    for start in range(0, size[0], step):
        near, places = rows.around(shares[start : start + step])
        wide = F.interpolate(near, size[1], mode="linear")
        above, below = places.long(), (places.long() + 1).clamp(max=wide.shape[1] - 1)
        yield torch.lerp(wide.index_select(1, above), wide.index_select(1, below), places.frac()[:, None])


def most_likely(bands: Iterable[Tensor]) -> np.ndarray:
    # On a CPU, `max` finds the index many times as fast as `argmax` does.
    return torch.cat([band.max(0).indices.byte() for band in bands]).cpu().numpy()

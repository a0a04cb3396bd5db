"""Which bands of an image the network sees, and which values are black and white."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from c2a.config.datasets import Dataset

TAIL = 0.05  # percent of an image's pixels that may be clipped at each end
CHANCE = 0.05  # the correlation that noise may reach
MEASURED_PIXELS = 1_000_000
BLOCK = 4_000_000  # values that are scaled at a time


class Intensity(NamedTuple):
    """`bands` count from 1. Without `range`, each deep image is scaled by its own bit depth."""

    bands: tuple[int, int, int] | None = None
    range: tuple[float, float] | None = None

    def remarks(self) -> list[str]:
        notes = []
        if self.bands:
            notes.append(
                f"The bands {list(dict.fromkeys(self.bands))} make the image. Set `bands` to choose others."
            )
        if self.range:
            notes.append("{:g} is black and {:g} is white. Set `range` to change that.".format(*self.range))
        return notes


class Statistics(NamedTuple):
    """Of one image, with an entry for each band."""

    is_8_bit: bool
    low: list[float]
    high: list[float]
    structure: list[float]  # the correlation of neighbouring pixels, which is 0 for noise


def three(bands: Sequence[int]) -> tuple[int, int, int]:
    """One band is grey, and the second of two is both green and blue."""
    return bands[0], bands[min(1, len(bands) - 1)], bands[-1]


def declared_over(declared: Dataset, found: Intensity) -> Intensity:
    return Intensity(three(declared.bands) if declared.bands else found.bands, declared.range or found.range)


def to_8_bits(values: np.ndarray, limits: tuple[float, float] | None) -> np.ndarray:
    # A range that was meant for deeper data would black out an 8-bit export of it.
    if values.dtype == np.uint8 and not (limits and limits[0] >= 0 and 16 <= limits[1] <= 255):
        return values
    low, high = limits or (0, bit_depth_white(values))
    scaled, rows = np.empty(values.shape, np.uint8), max(1, BLOCK // values[0].size)
    for top in range(0, len(values), rows):
        with np.errstate(over="ignore"):  # no-data values lie near the largest float
            block = values[top : top + rows].astype(np.float32) - np.float32(low)
            block *= 255 / (high - low)
        if not limits:
            block[np.isinf(block)] = 0
        scaled[top : top + rows] = np.nan_to_num(block, copy=False).clip(0, 255).round()
    return scaled


def bit_depth_white(values: np.ndarray) -> float:
    """Sensors fill 10, 12 or 14 of a file's 16 bits, so white is the smallest such range that holds them."""
    top = float(values.max(where=np.isfinite(values), initial=0))
    return next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if top < 2**bits), top)


def measure(values: np.ndarray) -> Statistics:
    step = math.ceil(values.shape[0] * values.shape[1] / MEASURED_PIXELS)
    found = Statistics(values.dtype == np.uint8, [], [], [])
    for band in np.moveaxis(values[::step], 2, 0):
        low, high = robust_limits(band[np.isfinite(band)].astype(float))
        centred = np.nan_to_num(band.astype(float), nan=low).clip(low, high)
        centred -= centred.mean()
        found.low.append(low)
        found.high.append(high)
        found.structure.append(float((centred[:, 1:] * centred[:, :-1]).sum() / ((centred**2).sum() or 1)))
    return found


def robust_limits(values: np.ndarray) -> tuple[float, float]:
    if not values.size:
        return 0, 0
    # However many pixels are saturated or marked as no data, they hold the lowest or the highest value.
    inner = values[(values > values.min()) & (values < values.max())]
    values = inner if inner.size and np.ptp(inner) else values
    low, high = (
        np.percentile(values, TAIL, method="higher"),
        np.percentile(values, 100 - TAIL, method="lower"),
    )
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def choose_intensity(images: Sequence[Statistics], given: Intensity) -> Intensity:
    """Fills in what is not given."""
    bands = given.bands or choose_bands(images)
    chosen = [band - 1 for band in bands or (1, 2, 3)]
    limits = [
        [(each.low[band], each.high[band]) for band in chosen if band < len(each.low)]
        for each in images
        if not each.is_8_bit
    ]
    spans = [(min(each)[0], max(high for _, high in each)) for each in limits if each]
    spans = [(low, high) for low, high in spans if low < high]
    if given.range or not spans:
        return Intensity(bands, given.range)
    lows, highs = map(sorted, zip(*spans, strict=True))
    odd = len(spans) // 10
    # Rounded outwards, so that another image seldom changes the range and with it every cached result.
    unit = 2.0 ** math.floor(math.log2((highs[-1 - odd] - lows[odd]) / 8))
    return Intensity(bands, (math.floor(lows[odd] / unit) * unit, math.ceil(highs[-1 - odd] / unit) * unit))


def choose_bands(images: Sequence[Statistics]) -> tuple[int, int, int] | None:
    """Nothing for grey and colour. Of more than three, the first that hold more than noise."""
    counts = {len(each.structure) for each in images}
    if counts <= {1, 3}:
        return None
    count = min(counts - {1, 3})
    structure = np.mean([each.structure[:count] for each in images if len(each.structure) >= count], 0)
    order = np.argsort(structure < structure.max() / 2 - CHANCE, kind="stable")
    return three(sorted((order[:3] + 1).tolist()))

"""Random training crops, of images or of cached maps, with their masks."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.config.sections import Augment
from c2a.data import affine
from c2a.data.masks import PADDING

PADDING_GREY = 116
SMALLEST_MASK = 32  # what the patch discriminator can read


class Crop(NamedTuple):
    inputs: Tensor  # height x width x channels
    mask: Tensor
    matrix: np.ndarray  # where it lies in what it was cut from, padding included


def mask_detail(patches: int) -> int:
    """Masks of cached maps have two pixels a patch: losses on more would cost more than the head does."""
    return max(2, math.ceil(SMALLEST_MASK / patches))


def window(length: int, size: int, rng: np.random.Generator, around: float | None = None) -> slice:
    """Overshooting and clipping shows the edges about as often as the middle.

    `around` is a share of the length that the window's middle must be near.
    """
    if around is None:
        start = int(rng.integers(-(size // 4), max(length - size, 0) + size // 4 + 1))
    else:
        start = round(around * length - size * rng.uniform(0.35, 0.65))
    start = max(min(start, length - size), 0)
    return slice(start, start + size)


def windows(
    shape: tuple[int, ...], size: list[int], rng: np.random.Generator, around: np.ndarray | None
) -> tuple[slice, slice]:
    rows, columns = (
        window(shape[axis], size[axis], rng, None if around is None else around[axis]) for axis in (0, 1)
    )
    return rows, columns


def placement(cut: tuple[slice, slice], extent: list[int], shape: tuple[int, ...]) -> np.ndarray:
    return affine.cut(*np.divide([cut[0].start, cut[1].start, *extent], shape[:2] * 2))


def resize_mask(mask: np.ndarray, size: list[int]) -> Tensor:
    return F.interpolate(torch.from_numpy(mask)[None, None], size, mode="nearest-exact")[0, 0]


def pad(
    inputs: Tensor, mask: Tensor, size: list[int], mask_size: list[int], fill: int
) -> tuple[Tensor, Tensor]:
    if list(inputs.shape[:2]) == size:
        return inputs, mask
    inputs = F.pad(inputs, (0, 0, 0, size[1] - inputs.shape[1], 0, size[0] - inputs.shape[0]), value=fill)
    return inputs, F.pad(
        mask, (0, mask_size[1] - mask.shape[1], 0, mask_size[0] - mask.shape[0]), value=PADDING
    )


def crop_image(
    settings: Augment,
    image: np.ndarray,
    mask: np.ndarray,
    rng: np.random.Generator,
    around: np.ndarray | None = None,
) -> Crop:
    """Cuts the window first and scales only that."""
    crop = [settings.crop, round(settings.crop * settings.aspect)]
    scale = rng.uniform(*settings.scale)
    size = [max(min(side, round(length * scale)), 1) for side, length in zip(crop, image.shape, strict=False)]
    cut = windows(image.shape, [max(round(side / scale), 1) for side in size], rng, around)
    pixels = torch.from_numpy(image[cut]).permute(2, 0, 1)[None].contiguous(memory_format=torch.channels_last)
    matrix = placement(cut, list(pixels.shape[-2:]), image.shape)
    pixels = F.interpolate(pixels, size, mode="bilinear", antialias=True)[0].permute(1, 2, 0)
    labels = resize_mask(mask[cut], size)
    if settings.flip and rng.random() < 0.5:
        pixels, labels, matrix = pixels.flip(1), labels.flip(1), affine.MIRROR @ matrix
    padded = affine.cut(0, 0, *np.divide(crop, size))
    return Crop(*pad(pixels, labels, crop, crop, PADDING_GREY), padded @ matrix)


def nearest_pixels(points: int, pixels: int) -> np.ndarray:
    return ((np.arange(points) + 0.5) * pixels / points).astype(int)


def crop_maps(
    patches: list[int],
    maps: np.ndarray,
    mask: np.ndarray,
    rng: np.random.Generator,
    around: np.ndarray | None = None,
) -> Crop:
    """`mask` covers the whole image at any size."""
    cut = windows(maps.shape, patches, rng, around)
    detail = mask_detail(min(patches))
    rows, columns = (
        nearest_pixels(length * detail, pixels)[part.start * detail : part.stop * detail]
        for part, length, pixels in zip(cut, maps.shape, mask.shape, strict=False)
    )
    labels = torch.from_numpy(mask.take(rows, 0).take(columns, 1))
    padded = pad(torch.from_numpy(maps[cut]), labels, patches, [side * detail for side in patches], 0)
    return Crop(*padded, placement(cut, patches, maps.shape))

"""Small crops of the pixels for the detail branch, each lying within a wide crop for the coarse head."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c2a.data import affine
from c2a.data.label_statistics import LabelStatistics
from c2a.data.masks import PADDING
from c2a.data.packs import Pack
from c2a.data.resident import open_arrays
from c2a.data.scale import detail_size, resize, scaled_size
from c2a.data.views import View, image_of, view_named

SIDE = 80
STRIDE = 4  # at which the coarse head's output joins the detail branch
POINTS = 200_000  # of each class, over all images
JITTER, EXPOSURE = 0.15, 0.2


class DetailCrop(NamedTuple):
    pixels: Tensor  # 3 x SIDE x SIDE, float32
    mask: Tensor
    grid: Tensor  # where it lies in the wide crop, as `grid_sample` wants it


def sample_points(mask: np.ndarray, most: int) -> dict[int, np.ndarray]:
    """Some pixels of each class in the mask, as shares of its sides."""
    rng, points = np.random.default_rng(0), {}
    for index in np.flatnonzero(np.bincount(mask.ravel())[:PADDING]).tolist():
        found = np.flatnonzero(mask == index)
        drawn = found if len(found) <= most else rng.choice(found, most)
        points[index] = ((np.stack(np.unravel_index(drawn, mask.shape), 1) + 0.5) / mask.shape).astype("f4")
    return points


def window(stored: np.ndarray, start: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A crop of an image or a mask as if it had `size`."""
    stop = np.minimum(start + SIDE, size)
    first, last = (np.round(edge * stored.shape[:2] / size).astype(int) for edge in (start, stop))
    return resize(stored[first[0] : last[0], first[1] : last[1]], (stop - start).tolist())


class DetailCrops:
    def __init__(
        self, images: Pack, masks: Pack, statistics: LabelStatistics, short_side: tuple[int, int]
    ) -> None:
        """The packs hold the images and masks at their files' own size."""
        self.images, self.masks = (open_arrays(pack, masks.names) for pack in (images, masks))
        self.statistics, self.short_side = statistics, short_side
        most = int(np.clip(POINTS // len(masks.names), 64, 4096))
        self.points = {name: sample_points(masks[name], most) for name in masks.names}
        self.classes = sorted({index for points in self.points.values() for index in points})
        self.showing = {
            index: [name for name, points in self.points.items() if index in points] for index in self.classes
        }
        sampled = [
            images[name][::8, ::8].reshape(-1, 3) for name in masks.names[:: 1 + len(masks.names) // 50]
        ]
        self.mean = np.mean([pixels.mean(0) for pixels in sampled], 0)
        self.std = max(float(np.mean([pixels.std(0) for pixels in sampled])), 1.0)

    def on_a_class(self, views: dict[str, list[str]], rng: np.random.Generator) -> tuple[str, np.ndarray]:
        """A view, and a point in its image near a class. Every class is as likely as any other."""
        index = self.classes[rng.integers(len(self.classes))]
        image = self.showing[index][rng.integers(len(self.showing[index]))]
        name, points = views[image][rng.integers(len(views[image]))], self.points[image][index]
        shown = points[affine.is_inside(affine.transform(view_named(name).matrix, points))]
        name, points = (name, shown) if len(shown) else (image, points)
        shift = rng.uniform(-SIDE / 3, SIDE / 3, 2) / self.size(image)
        return name, points[rng.integers(len(points))] + shift

    def size(self, image: str) -> Sequence[int]:
        shape = self.masks[image].shape
        return detail_size(shape, scaled_size(shape, self.short_side), self.statistics.detail_scale)

    def crop(
        self, name: str, wide: np.ndarray, centre: np.ndarray | None, rng: np.random.Generator
    ) -> DetailCrop:
        """`wide` says where the wide crop lies in the image. Without a `centre`, any part of it will do."""
        image = image_of(name)
        size = np.array(self.size(image))
        low, high = (
            np.sort(affine.transform(np.linalg.inv(wide), np.array([[0, 0], [1, 1]])).clip(0, 1), 0) * size
        )
        middle = rng.uniform(low, high) if centre is None else centre * size
        start = np.minimum(middle - SIDE / 2, high - SIDE).clip(min=low).round().clip(0, size - 1).astype(int)
        pixels, mask = (window(arrays[image], start, size) for arrays in (self.images, self.masks))
        margins = [(0, SIDE - side) for side in mask.shape]
        pixels = np.pad(pixels, [*margins, (0, 0)], "edge")
        mask = np.pad(mask, margins, constant_values=PADDING)
        steps = np.arange(STRIDE / 2, SIDE, STRIDE)
        points = (np.stack(np.meshgrid(steps, steps, indexing="ij"), -1) + start) / size
        grid = affine.transform(wide, points)
        # A small wide crop may not hold all of this one, and the coarse head knows nothing of the rest.
        is_covered = affine.is_inside(grid).repeat(STRIDE, 0).repeat(STRIDE, 1)
        mask = np.where(is_covered, mask, np.uint8(PADDING))
        turned = View(
            mirrored=rng.random() < 0.5, turns=0 if self.statistics.upright else int(rng.integers(4))
        )
        pixels, mask, grid = (turned.orient(each) for each in (pixels, mask, 2 * grid[..., ::-1] - 1))
        return DetailCrop(self.jitter(pixels, rng), torch.from_numpy(mask), torch.from_numpy(grid).float())

    def jitter(self, pixels: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Exposure varies much more between a user's images than between the few labelled ones."""
        contrast, exposure = rng.uniform(-JITTER, JITTER), np.exp(rng.normal(0, EXPOSURE)) - 1
        offset = (exposure - contrast) * self.mean + self.std * rng.normal(0, JITTER / 4, 3)
        planes = torch.from_numpy(pixels).permute(2, 0, 1)
        return planes * float(1 + contrast) + torch.from_numpy(offset).float()[:, None, None]

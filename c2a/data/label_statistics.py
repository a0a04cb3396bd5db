"""What the labels say about how a network should read the images."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from c2a.data.masks import VOID
from c2a.data.scale import scale_factor

THIN = 7  # pixels at the encoder's scale: half a patch
THIN_SHARE = 0.25  # a class is thin if so much of it lies in narrower parts
WANTED_WIDTH = 16  # pixels; in a class so wide, rounding its edges costs little of the IoU
DOMINANT_SHARE = 0.5
MANY_CLASSES = 6
SPARSE_SHARE = 0.25  # of the pixels; labels that cover less are strokes


@dataclass(frozen=True)
class LabelStatistics:
    """An entry for each class. An edge against unlabelled pixels counts, so strokes are thin."""

    pixels: np.ndarray
    widths: np.ndarray  # twice the area over the outline, in the masks' pixels; infinite if absent
    thin_shares: np.ndarray
    sparse: bool
    upright: bool  # classes lie above or below one another, so a turned image would mislead

    @property
    def thin_classes(self) -> list[int]:
        return np.flatnonzero(self.thin_shares > THIN_SHARE).tolist()

    @property
    def detail_scale(self) -> float:
        """The share of an image's own size at which the narrowest class is still wide enough."""
        scale = WANTED_WIDTH / self.widths.min()
        return 1.0 if scale > 0.7 else max(round(float(scale), 2), 0.01)  # a little shrinking would only blur

    @property
    def is_broad_scene(self) -> bool:
        """Its errors are in what things are, and not in where they end, so a detail branch gains nothing."""
        return self.upright and not self.thin_classes and int(np.count_nonzero(self.pixels)) >= MANY_CLASSES

    @property
    def background(self) -> int | None:
        return int(self.pixels.argmax()) if self.pixels.max() > DOMINANT_SHARE * self.pixels.sum() else None

    def choices(self, classes: list[str]) -> str:
        thin = ", ".join(classes[index] for index in self.thin_classes)
        scale = (
            "at their own size"
            if self.detail_scale == 1
            else f"at {self.detail_scale:.0%} of their size or more"
        )
        lines = [
            "Chosen from the labels:",
            "The classes are many and broad, so similar patches vote, and there is no detail branch."
            if self.is_broad_scene
            else f"The narrowest class is {self.widths.min():.0f} pixels wide, so images are read {scale}.",
            f"Thin classes ({thin}) get crops of their own, and no colour refinement."
            if thin
            else "No class is thin, so colour may refine the boundaries.",
            "The images are upright scenes, so none is turned, and only the encoder's last blocks are read."
            if self.upright
            else "The images have no up or down, so they are also turned.",
            *["The labels are strokes, so boundaries are drawn to colour edges."] * self.sparse,
        ]
        return "\n  ".join(lines)


def count(labels: np.ndarray, classes: int) -> np.ndarray:
    """Pillow counts bytes as they are; `np.bincount` would first widen them to eight times the memory."""
    return np.array(Image.fromarray(labels.reshape(1, -1)).histogram()[:classes])


def measure_labels(masks: Iterable[np.ndarray], classes: int, short_side: tuple[int, int]) -> LabelStatistics:
    from scipy import ndimage  # slow to import, and prediction needs none

    pixels, outline, narrow = np.zeros((3, classes))
    area, tilts = 0, []
    for mask in masks:
        top, bottom = (count(half, classes) for half in np.array_split(mask, 2))
        pixels, area = pixels + top + bottom, area + mask.size
        tilts.append((top - bottom) / max((top + bottom).sum(), 1))
        for first, second in ((mask[1:], mask[:-1]), (mask[:, 1:], mask[:, :-1])):
            differ = first != second
            outline += count(np.append(np.append(first[differ], second[differ]), np.uint8(VOID)), classes)
        # A morphological opening of all classes at once: keep each square that holds a single class.
        side = round(THIN / scale_factor(min(mask.shape), short_side)) | 1
        is_uniform = ndimage.minimum_filter(mask, side) == ndimage.maximum_filter(mask, side)
        narrow += count(np.where(ndimage.maximum_filter(is_uniform, side), np.uint8(VOID), mask), classes)
    widths = np.where(pixels > 0, 2 * pixels / outline.clip(min=1), np.inf)
    is_sparse = bool(pixels.sum() < SPARSE_SHARE * area)
    return LabelStatistics(
        pixels, widths, narrow / pixels.clip(min=1), is_sparse, is_upright(np.array(tilts))
    )


def is_upright(tilts: np.ndarray) -> bool:
    """A tilt is an image's classes in its upper half less those in its lower. Scenes all tilt alike."""
    mean = tilts.mean(0)
    by_chance = np.square(tilts).sum(1).mean() / len(tilts)
    return bool(np.abs(mean).sum() > 0.2 and np.square(mean).sum() > 2.5 * by_chance)

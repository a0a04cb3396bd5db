"""Fixed views of an image for a frozen encoder. They follow from its content alone, so they can be cached.

A view's name is the image's hash, alone or with `.flip` or `.<number>`.
"""

import random
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from PIL import Image, ImageEnhance

from c2a.data import affine

ZOOMS = (1.0, 0.8, 0.65, 0.55)
JITTER = 0.3


@dataclass(frozen=True)
class View:
    top: float = 0.0
    left: float = 0.0
    zoom: float = 1.0  # the share of each side that it shows
    mirrored: bool = False
    turns: int = 0
    enhancements: tuple[float, ...] = ()

    @cached_property
    def matrix(self) -> np.ndarray:
        turned = np.linalg.matrix_power(affine.QUARTER_TURN, self.turns)
        mirrored = affine.MIRROR if self.mirrored else affine.IDENTITY
        return turned @ mirrored @ affine.cut(self.top, self.left, self.zoom, self.zoom)

    def orient(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if self.mirrored else pixels, self.turns))


def image_of(name: str) -> str:
    return name.partition(".")[0]


@lru_cache(maxsize=1024)
def view_named(name: str) -> View:
    """Each zoom comes upright first, and then turned."""
    kind = name.partition(".")[2]
    if not kind.isdecimal():
        return View(mirrored=bool(kind))
    rng, (cycle, position) = random.Random(name), divmod(int(kind), len(ZOOMS))
    zoom = ZOOMS[position]
    left, top = (rng.random() * (1 - zoom) for _ in range(2))
    enhancements = tuple(rng.uniform(1 - JITTER, 1 + JITTER) for _ in range(3))
    return View(top, left, zoom, position % 2 == 0, cycle % 2 * rng.randint(1, 3), enhancements)


def render_view(pixels: np.ndarray, name: str) -> np.ndarray:
    """The view of an image, or the same part of its mask."""
    view, is_image = view_named(name), pixels.ndim == 3
    if view.enhancements:
        picture = Image.fromarray(pixels)
        box = np.multiply(
            [view.left, view.top, view.left + view.zoom, view.top + view.zoom], picture.size * 2
        )
        resample = Image.Resampling.BILINEAR if is_image else Image.Resampling.NEAREST
        picture = picture.resize(picture.size, resample, tuple(box))
        enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color) if is_image else ()
        for enhancer, factor in zip(enhancers, view.enhancements, strict=False):
            picture = enhancer(picture).enhance(factor)
        pixels = np.array(picture)
    return view.orient(pixels)

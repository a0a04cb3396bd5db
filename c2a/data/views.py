"""Fixed views of an image for a frozen encoder. They follow from its content alone, so they can be cached.

A view's name is the image's hash, alone or with `.flip` or `.<number>`.
"""

import random

import numpy as np
from PIL import Image, ImageEnhance

ZOOMS = (1.0, 0.8, 0.65, 0.55)
JITTER = 0.3


def image_of(view: str) -> str:
    return view.partition(".")[0]


def render_view(pixels: np.ndarray, view: str) -> np.ndarray:
    """The view of an image, or the same part of its mask."""
    kind = view.partition(".")[2]
    if kind in ("", "flip"):
        return np.ascontiguousarray(pixels[:, ::-1]) if kind else pixels
    rng, is_image = random.Random(view), pixels.ndim == 3
    picture, zoom = Image.fromarray(pixels), ZOOMS[int(kind) % len(ZOOMS)]
    left, top = (rng.random() * (1 - zoom) * side for side in picture.size)
    box = (left, top, left + zoom * picture.width, top + zoom * picture.height)
    picture = picture.resize(
        picture.size, Image.Resampling.BILINEAR if is_image else Image.Resampling.NEAREST, box
    )
    if int(kind) % 2 == 0:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if is_image:
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = enhancer(picture).enhance(rng.uniform(1 - JITTER, 1 + JITTER))
    return np.array(picture)

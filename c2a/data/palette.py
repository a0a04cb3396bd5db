"""The colours in which classes are shown."""

import colorsys
import re
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageColor

GOLDEN_ANGLE = 0.381966


def class_colours(classes: Mapping[str, Sequence[int | str]]) -> list[str]:
    """A class's own colour where its masks have one."""
    return [
        next((str(v) for v in values if re.fullmatch("#[0-9A-F]{6}", str(v))), distinct_colour(index))
        for index, values in enumerate(classes.values())
    ]


def distinct_colour(index: int) -> str:
    rgb = colorsys.hsv_to_rgb(0.58 + index * GOLDEN_ANGLE, (0.7, 0.85, 0.5)[index % 3], 0.95 - index % 4 / 9)
    return "#" + "".join(f"{round(255 * level):02X}" for level in rgb)


def paint(labels: np.ndarray, colours: Sequence[str]) -> Image.Image:
    """A palette image whose indices are the labels; void is black."""
    picture = Image.fromarray(labels)
    levels = [level for colour in colours for level in ImageColor.getrgb(colour)]
    picture.putpalette(levels + [0] * (768 - len(levels)))
    return picture


def pascal_colour(index: int) -> str:
    """Pascal VOC deals an index's bits out to red, green and blue, starting at their highest."""
    levels = (sum((index >> 3 * turn + channel & 1) << 7 - turn for turn in range(3)) for channel in range(3))
    return "#" + "".join(f"{level:02X}" for level in levels)

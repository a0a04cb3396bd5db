"""A picture of some of a dataset's images with their labels drawn over them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from c2a.data.files import SIGNATURE
from c2a.data.formats.base import Format
from c2a.data.intensity import Intensity
from c2a.data.masks import VOID, count_labels
from c2a.data.samples import Sample

TILES, COLUMNS = 12, 3
SIDE, LINE, GAP = 300, 22, 6  # pixels


class Shown(NamedTuple):
    split: str
    sample: Sample


def choose_tiles(classes_in: Mapping[Shown, frozenset[int]]) -> list[Shown]:
    """Every class and every split if they fit, and the rest evenly spread."""
    traits = {each: {*classes, each.split} for each, classes in classes_in.items()}
    order, chosen, seen = list(traits), list[Shown](), set[object]()
    while (
        len(chosen) < TILES
        and (best := max(order, key=lambda each: len(traits[each] - seen)))
        and traits[best] - seen
    ):
        chosen.append(best)
        seen |= traits[best]
    rest = [each for each in order if each not in chosen]
    room = min(TILES - len(chosen), len(rest))
    return sorted([*chosen, *(rest[at * len(rest) // room] for at in range(room))], key=order.index)


def drawn_over(image: Image.Image, labels: np.ndarray, colours: Sequence[str]) -> Image.Image:
    """Rarer classes lie on top and fill each pixel that they touch, so that a hairline survives shrinking."""
    pixels, counts = np.array(image), count_labels(labels)
    tinted, hatching = pixels.copy(), np.indices(pixels.shape[:2]).sum(0) % 6 == 0
    for index in sorted(np.flatnonzero(counts).tolist(), key=lambda index: (index != VOID, -counts[index])):
        inside = (
            np.asarray(
                Image.fromarray((labels == index) * np.uint8(255)).resize(image.size, Image.Resampling.BOX)
            )
            > 0
        )
        if index == VOID:
            tinted[inside & hatching] = 255
        else:
            strength = 0.25 if 2 * counts[index] > labels.size else 0.6
            tinted[inside] = (1 - strength) * pixels[inside] + strength * np.array(
                ImageColor.getrgb(colours[index])
            )
    return Image.fromarray(tinted)


def write_sheet(path: Path, dataset: Format, intensity: Intensity, shown: Sequence[Shown]) -> None:
    font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", 14)
    colours = dataset.colours
    legend = [*zip(dataset.classes, colours, strict=True), ("hatched: not labelled", "white")]
    top, width = LINE * math.ceil(len(legend) / (2 * COLUMNS)) + 2 * GAP, 2 * SIDE + 3 * GAP
    tiles = []
    for _, sample in shown:
        image = ImageOps.contain(Image.fromarray(dataset.image(sample, intensity)), (SIDE, SIDE))
        tiles.append((image, drawn_over(image, dataset.labels(sample)[0], colours)))
    height = max(image.height for image, _ in tiles) + LINE + GAP
    sheet = Image.new("RGB", (COLUMNS * width + GAP, top + math.ceil(len(tiles) / COLUMNS) * height), "white")
    pen = ImageDraw.Draw(sheet)
    for at, (name, colour) in enumerate(legend):
        x, y = GAP + at % (2 * COLUMNS) * width // 2, GAP + at // (2 * COLUMNS) * LINE
        pen.rectangle([x, y, x + 15, y + 15], colour, "black")
        pen.text((x + LINE, y), name[:32], "black", font)
    for at, ((split, sample), pictures) in enumerate(zip(shown, tiles, strict=True)):
        x, y = GAP + at % COLUMNS * width, top + at // COLUMNS * height
        pen.text((x, y + 2), f"{split}: {sample.name[-60:]}", "black", font)
        for side, picture in enumerate(pictures):
            sheet.paste(picture, (x + side * (picture.width + 2), y + LINE))
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", SIGNATURE)  # so that it never counts as an image
    sheet.save(path, pnginfo=notes, compress_level=1)

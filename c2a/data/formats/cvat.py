"""CVAT's own XML, "CVAT for images" and "CVAT for video"."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from c2a.data.files import read_text, split_of
from c2a.data.formats.drawn import Drawing, Shape, label_of, mentions
from c2a.data.formats.listed import Listed
from c2a.data.images import MAX_PIXELS
from c2a.data.shapes import (
    Region,
    Size,
    box_corners,
    ellipse_outline,
    outlined,
    placed,
    polygons,
    read_points,
    turned,
)
from c2a.errors import UserError

GEOMETRY = "points xtl ytl xbr ybr cx cy rx ry rotation rle left top width height"


def shapes_of(elements: Iterable[tuple[str, Element]]) -> list[Shape]:
    """From the lowest layer to the highest. A tag labels the whole image, and is no shape."""
    shown = [(label, each) for label, each in elements if each.tag != "tag" and each.get("outside") != "1"]
    shapes = []
    for label, each in sorted(shown, key=lambda pair: int(pair[1].get("z_order", 0))):
        geometry = {key: each.attrib[key] for key in GEOMETRY.split() if key in each.attrib}
        if each.tag == "skeleton":
            geometry["points"] = ";".join(
                node.attrib["points"] for node in each.findall("points") if node.get("outside") != "1"
            )
        shapes.append(
            Shape(
                label_of(label), {"polyline": "line", "skeleton": "points"}.get(each.tag, each.tag), geometry
            )
        )
    return shapes


class Reader(Listed):
    extension = ".xml"
    smaller_on_top = False

    @staticmethod
    def is_export(path: str) -> bool:
        return mentions(path, "<annotations") and (mentions(path, "<image ") or mentions(path, "<track "))

    def read_file(self, path: Path, split: str | None) -> Iterator[Drawing]:
        try:
            document = ElementTree.fromstring(path.read_bytes())
        except ElementTree.ParseError as error:
            read_text(path)  # names the encoding, if that is the cause
            raise UserError(f"{path} is not valid XML ({error}). Export it again.") from None

        def drawing(number: int, name: str, subset: str, shapes: list[Shape], size: Size | None) -> Drawing:
            own = split if self.declared.splits else split_of(subset) or split
            return Drawing(
                f"{path}::{number}", name, self.index.locate(name, path, subset), own, shapes, size
            )

        images = document.findall("image")
        for number, image in enumerate(images):
            shapes = shapes_of((each.attrib["label"], each) for each in image)
            size = (int(image.attrib["height"]), int(image.attrib["width"])) if image.get("height") else None
            yield drawing(number, image.attrib["name"], image.get("subset", ""), shapes, size)
        frames: dict[tuple[str, int], list[tuple[str, Element]]] = {}
        for track in document.findall("track"):
            for each in track:
                key = track.get("subset", ""), int(each.attrib["frame"])
                frames.setdefault(key, []).append((track.attrib["label"], each))
        for number, ((subset, frame), elements) in enumerate(frames.items(), len(images)):
            yield drawing(number, f"frame_{frame:06}", subset, shapes_of(elements), None)

    def render(self, shape: Shape, size: Size) -> Region:
        def numbers(keys: str) -> list[float]:
            return [float(shape.data[key]) for key in keys.split()]

        if shape.kind == "mask":  # runs along the rows of its box, starting outside the object
            left, top, width, height = map(int, numbers("left top width height"))
            runs = np.array(shape.data["rle"].split(","), np.int64)
            if not runs.sum() == width * height <= MAX_PIXELS:
                raise ValueError("its run lengths do not fill its box")
            return placed(
                np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), top, left, size
            )
        if shape.kind == "box":
            x, y, right, bottom = numbers("xtl ytl xbr ybr")
            points = box_corners(x, y, right - x, bottom - y)
        elif shape.kind == "ellipse":
            points = ellipse_outline(*numbers("cx cy rx ry"))
        elif shape.kind in ("polygon", "line", "points"):
            points = read_points(re.split("[,;]", shape.data["points"]))
        else:
            raise ValueError(f"a {shape.kind} covers no definite pixels, so draw a polygon in its place")
        if shape.kind in ("line", "points"):
            return outlined(shape.kind, points, size, self.declared.line_width)
        return polygons([turned(points, float(shape.data.get("rotation", 0)))], size)

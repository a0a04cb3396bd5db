"""labelme: one JSON file of shapes for each labelled image."""

import base64
import io
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from c2a.data.formats.base import Labels, Sample, Scan
from c2a.data.formats.drawn import Drawn, Shape, read_json, read_points
from c2a.data.images import find_files, find_images
from c2a.data.masks import Values
from c2a.errors import UserError

AREAS = (None, "polygon", "rectangle", "oriented_rectangle", "circle", "mask")
MARKS = ("point", "points", "line", "linestrip")  # these cover nothing


def read_document(path: str) -> dict[str, Any] | None:
    """With only its shapes that have an area. Other programs' JSON files give nothing."""
    document = read_json(path)
    if not (isinstance(document, dict) and "shapes" in document):
        return None
    try:
        shapes = [shape for shape in document["shapes"] if shape.get("shape_type") not in MARKS]
        for shape in shapes:
            shape["label"], shape["points"] = shape["label"].strip(), read_points(shape["points"])
            if shape.get("shape_type") not in AREAS:
                raise ValueError(f"labelme has no shape_type '{shape['shape_type']}'")
        size = [int(document.get(key) or 0) for key in ("imageHeight", "imageWidth")]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise broken(path, error) from None
    return document | {"shapes": shapes, "size": size}


def broken(path: str, error: Exception) -> UserError:
    return UserError(f"{path} has a broken shape ({error!r}). Save it again in labelme.")


def render(shape: dict[str, Any], size: tuple[int, int]) -> Shape:
    kind, points = shape.get("shape_type"), shape["points"]
    if kind == "circle":
        radius = math.dist(*points)
        points = np.array([points[0] - radius, points[0] + radius])
    low, high = points.min(0), points.max(0)
    corner, end = (np.clip(each, 0, size[::-1]).astype(int) for each in (low, high + 2))
    canvas = Image.new("1", tuple(end - corner))
    pen, box = ImageDraw.Draw(canvas), [*(low - corner), *(high - corner)]
    if kind == "mask":
        stored = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        canvas.paste(Image.fromarray(stored), tuple(low.astype(int) - corner))
    elif kind in ("circle", "rectangle"):
        (pen.ellipse if kind == "circle" else pen.rectangle)(box, fill=1)
    elif len(points) > 2:
        pen.polygon((points - corner).ravel().tolist(), fill=1, outline=1)
    inside = np.asarray(canvas).reshape((end - corner)[::-1])
    return shape["label"], (slice(corner[1], end[1]), slice(corner[0], end[0])), inside


class Reader(Drawn):
    @cached_property
    def ignore(self) -> Values:
        return [*self.declared.ignore, "__ignore__"]

    def folder(self, split: str) -> Path:
        return self.root / str(self.declared.splits[split].images) if self.declared.splits else self.root

    def documents(self, split: str) -> dict[str, Any]:
        found = {path: read_document(path) for path in find_files(self.folder(split), frozenset({".json"}))}
        return {path: each for path, each in found.items() if each}

    def found_labels(self) -> list[str]:
        documents = [each for split in self.splits for each in self.documents(split).values()]
        return sorted({shape["label"] for each in documents for shape in each["shapes"]})

    def find(self, split: str) -> Scan:
        folder, faults = self.folder(split), []
        masks: dict[str, str | None] = dict.fromkeys(map(os.path.normpath, find_images(folder)))
        by_stem = {os.path.splitext(path)[0]: path for path in masks}
        for path, document in self.documents(split).items():
            named = str(document.get("imagePath", "")).replace("\\", "/")
            stem, home = os.path.splitext(os.path.normpath(path))[0], os.path.dirname(path)
            # A renamed or copied pair still names the old image inside.
            image = by_stem.get(stem) if os.path.splitext(os.path.join(home, named))[0] != stem else None
            options = [
                image,
                os.path.join(home, named),
                os.path.join(home, os.path.basename(named)),
                by_stem.get(stem),
            ]
            image = next((os.path.normpath(each) for each in options if each and os.path.isfile(each)), None)
            if not image:
                faults.append(f"{path} labels {named}, which is not there. Put the image beside it.")
            elif masks.get(image):
                faults.append(f"{image} is labelled by {masks[image]} and {path}. Keep one.")
            else:
                masks[image] = path if document["shapes"] or self.declared.empty == "background" else None
        if not masks and not faults:
            raise UserError(f"datasets.{self.name}: {folder} holds no images. Correct the path.")
        return [
            Sample(os.path.relpath(image, folder), image, mask) for image, mask in sorted(masks.items())
        ], faults

    def read_mask(self, sample: Sample) -> Labels:
        document, size = read_document(str(sample.mask)), self.shape(sample)
        assert document
        if all(stated := document["size"]) and tuple(stated) != size:
            raise UserError(
                f"{sample.mask} was drawn at {stated[1]}x{stated[0]}, but {sample.image} is"
                f" {size[1]}x{size[0]}. Use the image that was labelled."
            )
        try:
            return self.paint((render(shape, size) for shape in document["shapes"]), size, str(sample.mask))
        except (KeyError, ValueError, TypeError, OSError) as error:
            raise broken(str(sample.mask), error) from None

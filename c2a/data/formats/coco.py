"""COCO's JSON, as CVAT, Roboflow and Label Studio export it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as run_lengths

from c2a.data.formats.base import Labels
from c2a.data.formats.drawn import Drawing, Shape, label_of, mentions, read_json
from c2a.data.formats.listed import Listed
from c2a.data.images import opened
from c2a.data.samples import Sample
from c2a.data.shapes import (
    Region,
    Size,
    box_corners,
    decoded,
    outlined,
    placed,
    polygons,
    read_points,
    turned,
)
from c2a.data.tiff import ORIENTATION, upright

OTHER_TASKS = ("captions_", "image_info_", "labels_", "panoptic_", "person_keypoints_")


def shape_of(annotation: dict[str, Any], label: str, in_shares: Size | None) -> Shape:
    """With `in_shares`, a polygon's coordinates are percentages that were multiplied by that size."""
    segmentation, keypoints = annotation.get("segmentation"), annotation.get("keypoints") or []
    if isinstance(segmentation, dict) and segmentation:
        return Shape(label, "run lengths", segmentation)
    if segmentation and (
        outlines := list(filter(None, segmentation)) if isinstance(segmentation[0], list) else [segmentation]
    ):
        is_pairs = all(len(each) == 2 and np.ndim(each) == 1 for each in outlines)
        return Shape(label, "polygon", [[outlines] if is_pairs else outlines, in_shares])
    if points := [keypoints[at : at + 2] for at in range(0, len(keypoints), 3) if keypoints[at + 2]]:
        return Shape(label, "points", points)
    attributes = annotation.get("attributes")
    return Shape(
        label, "box", [annotation.get("bbox"), isinstance(attributes, dict) and attributes.get("rotation")]
    )


class Reader(Listed):
    @staticmethod
    def is_export(path: str) -> bool:
        return mentions(path, '"images"', '"categories"')

    @classmethod
    def exports(cls, paths: Iterable[str]) -> list[str]:
        found = super().exports(paths)
        return [
            path
            for path in found
            if not os.path.basename(path).startswith(OTHER_TASKS)
            or not any("instances_" in each for each in found)
        ]

    def read_file(self, path: Path, split: str | None) -> Iterator[Drawing]:
        document = read_json(path)
        names = {str(category["id"]): label_of(category["name"]) for category in document["categories"]}
        # Label Studio shows a photo upright, but multiplies by the size at which it is stored.
        in_shares = "Label Studio" in str(document.get("info"))
        annotations: dict[str, list] = {str(image["id"]): [] for image in document["images"]}
        if len(annotations) < len(document["images"]):
            raise ValueError("two images have one id")
        for each in document.get("annotations") or []:
            annotations[str(each["image_id"])].append(each)
        subset = path.stem.partition("_")[2]  # CVAT keeps instances_x.json's images in images/x
        for image in document["images"]:
            size = (int(image["height"]), int(image["width"])) if image.get("height") else None
            shapes = [
                shape_of(each, names[str(each["category_id"])], size if in_shares else None)
                for each in annotations[str(image["id"])]
            ]
            found = self.index.locate(image["file_name"], path, subset)
            stated = None if in_shares else size
            yield Drawing(f"{path}::{image['id']}", image["file_name"], found, split, shapes, stated)

    def render(self, shape: Shape, size: Size) -> Region:
        if shape.kind == "polygon":
            outlines, stated = shape.data
            stretch = np.divide(size, stated or size)[::-1]
            points = [read_points(outline) * stretch for outline in outlines]
            is_stroke = len(points) == 1 and len(points[0]) < 3
            return (
                outlined("line", points[0], size, self.declared.line_width)
                if is_stroke
                else polygons(points, size)
            )
        if shape.kind == "points":
            return outlined("points", read_points(shape.data), size, self.declared.line_width)
        if shape.kind == "box":
            return polygons(
                [turned(box_corners(*read_points(shape.data[0] or []).ravel()), float(shape.data[1] or 0))],
                size,
            )
        is_plain = isinstance(shape.data["counts"], list)
        if tuple(shape.data["size"]) != size or (is_plain and sum(shape.data["counts"]) != size[0] * size[1]):
            raise ValueError("its mask is not of its image's size")
        return placed(
            decoded(run_lengths.frPyObjects(shape.data, *size) if is_plain else shape.data), 0, 0, size
        )

    def sideways(self, sample: Sample) -> int | None:
        """The image's EXIF orientation, if the tool showed the image without it."""
        stated, size = self.drawings[str(sample.mask)].size, self.shape(sample)
        if stated == size or stated != size[::-1]:
            return None
        with opened(sample.image) as picture:
            orientation = picture.getexif().get(ORIENTATION, 1)
        return orientation if orientation > 4 else None

    def canvas(self, sample: Sample) -> Size:
        return self.shape(sample)[::-1] if self.sideways(sample) else super().canvas(sample)

    def read_mask(self, sample: Sample) -> Labels:
        labels, strays = super().read_mask(sample)
        return np.ascontiguousarray(upright(labels, self.sideways(sample) or 1)), strays

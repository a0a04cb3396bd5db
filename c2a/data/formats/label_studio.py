"""Label Studio's JSON and JSON-MIN, and the PNG or NumPy files of its brush export."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from c2a.data.files import EXTENSIONS, find_files
from c2a.data.formats.drawn import Drawing, Shape, label_of, mentions, read_json
from c2a.data.formats.listed import Listed
from c2a.data.mask_files import read_mask_file
from c2a.data.shapes import (
    Region,
    Size,
    box_corners,
    ellipse_outline,
    outlined,
    painted,
    polygons,
    read_points,
    turned,
)
from c2a.errors import UserError

# The task, the annotation, its author, the labelling tool's name, the label and the region's number.
BRUSH_FILE = re.compile(r"task-(\d+)-annotation-(\d+)-by-[^-]*-[^-]+-(.+)-\d+\.(?:png|npy)")
KINDS = {
    "rle": "brush",
    "points": "polygon",
    "vertices": "line",
    "radiusX": "ellipse",
    "height": "box",
    "x": "points",
}
GEOMETRY = (*KINDS, "y", "width", "radiusY", "rotation", "closed")
Json = dict[str, Any]


def image_name(task: Json) -> str | None:
    """The key under which a project keeps its images is the user's choice."""
    data = task["data"] if isinstance(task.get("data"), dict) else task
    texts = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    return next((text for text in texts if any(end in text.lower() for end in EXTENSIONS)), None)


def tasks_in(document: Any) -> list[Json]:
    tasks = document if isinstance(document, list) else [document]
    return [task for task in tasks if isinstance(task, dict) and "id" in task and image_name(task)]


def regions_of(results: Iterable[Json]) -> list[Shape]:
    """A region's geometry and its label may be two results with one id."""
    merged: dict[object, Json] = {}
    for number, result in enumerate(results):
        if "original_width" in result or "labels" in str(
            result.get("type")
        ):  # choices and notes are no regions
            merged.setdefault(result.get("id") or number, {}).update(result.get("value", result))
    shapes = []
    for value in merged.values():
        labels = [label for key, each in value.items() if key.endswith("labels") for label in each]
        kind = next((kind for key, kind in KINDS.items() if key in value), None)
        if not kind and not labels:
            continue
        if not kind or not labels:
            raise ValueError(
                f"the region '{labels[0]}' is of a kind that is not read"
                if labels
                else "a region has no label"
            )
        shapes.append(Shape(label_of(labels[0]), kind, {key: value[key] for key in GEOMETRY if key in value}))
    return shapes


def annotations_of(task: Json) -> list[list[Shape]]:
    if "data" not in task:  # JSON-MIN, in which each annotation is an entry of its own
        lists = (value for value in task.values() if isinstance(value, list))
        return [regions_of(each for value in lists for each in value if isinstance(each, dict))] * (
            "annotation_id" in task
        )
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not (each.get("was_cancelled") or each.get("skipped"))]
    return [
        regions_of(each["result"]) for each in [each for each in done if each.get("ground_truth")] or done
    ]


def decode_brush(stream: list[int], size: Size) -> np.ndarray:
    """The alpha channel of an RGBA image, from a bit stream of repeated and of literal runs."""
    bits, at = (np.unpackbits(np.array(stream, np.uint8)) + ord("0")).tobytes(), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        return int(bits[at - count : at], 2)

    total, word = take(32), take(5) + 1
    if total != 4 * size[0] * size[1]:
        raise ValueError("it was painted at another size than its image has")
    length_bits, values = [take(4) + 1 for _ in range(4)], bytearray()
    while len(values) < total:
        is_repeated, length = take(1), 1 + take(length_bits[take(2)])
        values += bytes([take(word)]) * length if is_repeated else bytes(take(word) for _ in range(length))
    return np.frombuffer(values, np.uint8)[3:total:4].reshape(size)


class Reader(Listed):
    @staticmethod
    def is_export(path: str) -> bool:
        marks = ('"original_width"', '"/data/', '"annotation_id"', '"completed_by"', '"data"')
        if not any(mentions(path, mark) for mark in marks) or mentions(path, '"categories"', '"images"'):
            return False
        if mentions(path, '"original_width"') and (
            mentions(path, '"result"') or mentions(path, '"annotation_id"')
        ):
            return True
        with suppress(UserError):  # another program's file may be broken
            return any("data" in task or "annotation_id" in task for task in tasks_in(read_json(path)))
        return False

    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        has_brushes = any(BRUSH_FILE.fullmatch(os.path.basename(path)) for path in files)
        if has_brushes and not cls.exports(files):
            for path in filter(lambda path: path.endswith(".json"), files):
                read_json(path)  # it may be there, and broken
            raise UserError(
                f"{folder} holds Label Studio's brush masks, whose names do not say which images they label."
                " Export the project as JSON too, and put that file and the images in this folder."
            )
        return super().recognise(folder, files)

    @cached_property
    def brushes(self) -> dict[str, dict[str, list[Shape]]]:
        """By task and annotation."""
        found: dict[str, dict[str, list[Shape]]] = {}
        for path in find_files(self.root, frozenset({".png", ".npy"})):
            if match := BRUSH_FILE.fullmatch(os.path.basename(path)):
                found.setdefault(match[1], {}).setdefault(match[2], []).append(
                    Shape(label_of(match[3]), "file", None, path)
                )
        return found

    def read_file(self, path: Path, split: str | None) -> Iterator[Drawing]:
        for task in tasks_in(read_json(path)):
            named, annotations = str(image_name(task)), annotations_of(task)
            if not any(annotations):
                annotations = list(self.brushes.get(str(task["id"]), {}).values()) or annotations
            image, first = self.index.locate(named, path), task.get("annotation_id") or 1
            if not annotations:
                yield Drawing(f"{path}::task {task['id']},", named, image, split)
            for number, shapes in enumerate(annotations, first):
                yield Drawing(f"{path}::task {task['id']}, annotation {number}", named, image, split, shapes)

    def with_unlisted(self, drawings: list[Drawing]) -> list[Drawing]:
        tasks = {each.place.rpartition("::task ")[2].partition(",")[0] for each in drawings}
        if (missing := self.brushes.keys() - tasks) and not self.declared.splits:
            raise UserError(
                f"{self.root} has brush masks of task {min(missing)}, which its JSON file lacks."
                " Export both again."
            )
        return [
            each
            for each in super().with_unlisted(drawings)
            if not BRUSH_FILE.fullmatch(os.path.basename(each.named))
        ]

    def two_sets_remedy(self) -> str:
        return f"Mark the right annotation as ground truth, and export again. {super().two_sets_remedy()}"

    def render(self, shape: Shape, size: Size) -> Region:
        if shape.file:
            is_array = shape.file.endswith(".npy")
            return painted(np.load(shape.file) if is_array else read_mask_file(shape.file).brightness(), size)
        value, percent = shape.data, np.array(size[::-1]) / 100
        if shape.kind == "brush":
            return painted(decode_brush(value["rle"], size), size)
        if shape.kind in ("polygon", "line"):
            points = (
                read_points(value.get("points") or [[each["x"], each["y"]] for each in value["vertices"]])
                * percent
            )
            is_line = shape.kind == "line" and not value.get("closed")
            return (
                outlined("line", points, size, self.declared.line_width)
                if is_line
                else polygons([points], size)
            )
        anchor = read_points([value["x"], value["y"]])[0] * percent  # a box's corner, or an ellipse's centre
        if shape.kind == "points":
            return outlined("points", anchor[None], size, self.declared.line_width)
        if shape.kind == "box":
            outline = box_corners(*anchor, *percent * [value["width"], value["height"]])
        else:
            outline = ellipse_outline(*anchor, *percent * [value["radiusX"], value["radiusY"]])
        return polygons([turned(outline, float(value.get("rotation") or 0), anchor)], size)

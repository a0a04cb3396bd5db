"""labelme: one JSON file of shapes for each labelled image, or the folders that it converts them into."""

import base64
import io
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from c2a.data.files import (
    composed,
    find_files,
    find_images,
    lines_of,
    split_of,
    split_place,
    without_predictions,
)
from c2a.data.formats.drawn import Drawing, Drawn, Shape, label_of, mentions, naming_damage, read_json
from c2a.data.images import read_values, upright_shape
from c2a.data.mask_files import read_mask_file
from c2a.data.masks import Values
from c2a.data.samples import Sample
from c2a.data.shapes import Region, Size, outlined, painted, placed, read_points
from c2a.data.signatures import is_unedited
from c2a.hashing import Hashes, digest

KINDS: dict[str | None, str] = {
    **dict.fromkeys((None, "polygon", "oriented_rectangle", "rotation"), "polygon"),
    **dict.fromkeys(("line", "linestrip"), "line"),
    **dict.fromkeys(("point", "points"), "points"),
    **{kind: kind for kind in ("rectangle", "circle", "mask")},
}
EMBEDDED = "image"  # the part of a JSON file
NAMES = "label_names.txt"  # in a converted folder, beside img.png and label.png


def shape_of(entry: dict[str, Any]) -> Shape:
    if entry.get("shape_type") not in KINDS:
        raise ValueError(f"labelme has no shape_type '{entry['shape_type']}'")
    return Shape(
        label_of(entry["label"]), KINDS[entry.get("shape_type")], [entry["points"], entry.get("mask")]
    )


def embedded(place: str) -> bytes | None:
    path, part = split_place(place)
    with naming_damage(path, "image"):
        return base64.b64decode(read_json(path)["imageData"]) if part == EMBEDDED else None


class Reader(Drawn):
    smaller_on_top = False
    aliases: ClassVar = {"_background_": "background"}

    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        documents = (
            path
            for path in files
            if path.lower().endswith(".json") and mentions(path, '"shapes"', '"imagePath"')
        )
        is_labelled = any(not is_unedited(Path(path)) for path in documents)
        return folder if is_labelled or any(path.endswith(f"/{NAMES}") for path in files) else None

    @cached_property
    def ignore(self) -> Values:
        return [*self.declared.ignore, "__ignore__"]

    def read_drawings(self) -> Iterator[Drawing]:
        for split, each in self.declared.splits.items():
            for folder in each.image_folders:
                yield from (drawing._replace(split=split) for drawing in self.read_folder(self.root / folder))
        if not self.declared.splits:
            yield from self.read_folder(self.root)

    def read_folder(self, folder: Path) -> list[Drawing]:
        converted = [
            os.path.dirname(path)
            for path in find_files(folder, frozenset({".txt"}))
            if path.endswith(f"/{NAMES}")
        ]
        paths = without_predictions(find_images(folder, frozenset(map(os.path.realpath, converted))))
        images = {os.path.normpath(path) for path in paths if os.path.dirname(path) not in converted}
        by_stem: dict[str, list[str]] = {}
        for path in sorted(images):
            by_stem.setdefault(stem_of(path), []).append(path)
        drawings = []
        for path in find_files(folder, frozenset({".json"})):
            document = read_json(path)
            if isinstance(document, dict) and "shapes" in document:  # other programs' files are passed over
                with naming_damage(path):
                    drawings.append(self.read_document(path, document, by_stem))
        drawings = drawings or list(map(self.read_converted, converted))
        unlisted = sorted(images - {each.image for each in drawings})
        return drawings + [Drawing(f"{path}::", path, path, self.split_at(path)) for path in unlisted]

    def split_at(self, path: str) -> str | None:
        return split_of(os.path.relpath(os.path.dirname(path) or ".", self.root))

    def read_document(self, path: str, document: dict[str, Any], by_stem: dict[str, list[str]]) -> Drawing:
        named, home = str(document.get("imagePath") or "").replace("\\", "/"), os.path.dirname(path)
        alike = by_stem.get(stem_of(path), [])
        beside = [each for each in alike if os.path.dirname(each) == os.path.dirname(os.path.normpath(path))]
        stated = [os.path.join(home, named), os.path.join(home, os.path.basename(named))]
        # A renamed or copied pair still names the old image inside.
        options = [*stated, *beside] if stem_of(named) == stem_of(path) else [*beside, *stated]
        image = next((os.path.normpath(each) for each in options if os.path.isfile(each)), None)
        elsewhere = by_stem.get(stem_of(named), alike)  # the files were sorted into folders afterwards
        elsewhere = [each for each in elsewhere if self.split_at(each) == self.split_at(path)] or elsewhere
        image = image or (elsewhere[0] if len(elsewhere) == 1 else None)
        image = image or (f"{path}::{EMBEDDED}" if document.get("imageData") else None)
        height, width = (int(document.get(key) or 0) for key in ("imageHeight", "imageWidth"))
        shapes = None if self.is_draft(path) else list(map(shape_of, document["shapes"]))
        split = self.split_at(path) or (self.split_at(image) if image else None)
        return Drawing(path, named, image, split, shapes, (height, width) if height and width else None)

    def read_converted(self, folder: str) -> Drawing:
        """Each folder numbers its own classes."""
        mask, image = f"{folder}/label.png", f"{folder}/img.png"
        shapes = [
            Shape(name, "index", at, mask) for at, name in enumerate(lines_of(f"{folder}/{NAMES}")) if at
        ]
        return Drawing(mask, image, image if os.path.isfile(image) else None, self.split_at(folder), shapes)

    def render(self, shape: Shape, size: Size) -> Region:
        if shape.file:
            return painted(read_mask_file(shape.file).values == shape.data, size)
        points, stored = read_points(shape.data[0]), shape.data[1]
        if shape.kind != "mask":
            return outlined(shape.kind, points, size, self.declared.line_width)
        left, top = points.min(0).astype(int)
        return placed(
            np.asarray(Image.open(io.BytesIO(base64.b64decode(stored))).convert("L")) > 0, top, left, size
        )

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        """An embedded image keeps its hash when its shapes change."""
        found = super().digests(places, hashes)
        for place, content in found.items():
            if (parts := split_place(place))[1] == EMBEDDED:
                found[place] = hashes.recall(
                    f"image in {content}", lambda: digest(read_json(parts[0])["imageData"])
                )
        return found

    def values(self, sample: Sample, rough: bool = False) -> np.ndarray:
        return read_values(sample.image, rough, embedded(sample.image))

    def shape(self, sample: Sample) -> Size:
        return upright_shape(sample.image, embedded(sample.image))


def stem_of(path: str) -> str:
    return composed(os.path.splitext(os.path.basename(path))[0])

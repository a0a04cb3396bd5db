"""COCO's JSON, as CVAT, Roboflow and Label Studio export it."""

import os
import unicodedata
import warnings
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from PIL import Image, ImageOps
from pycocotools import mask as run_lengths

from c2a.data.formats.base import Labels, Sample, Scan
from c2a.data.formats.drawn import Drawn, read_json, read_points
from c2a.data.images import find_images, opened
from c2a.data.tiff import ORIENTATION
from c2a.errors import UserError
from c2a.hashing import Hashes, digest

WHOLE = (slice(None), slice(None))
PLACES = ("*.json", "*/*.json", "*/*/*.json")


class Entry(NamedTuple):
    file_name: str
    size: tuple[int, int]
    shapes: list[tuple[str, Any]]  # a category's name and a segmentation


def is_coco(path: Path) -> bool:
    if any(part.startswith((".", "__MACOSX")) for part in path.parts[-3:] if part != ".."):
        return False
    content = path.read_bytes()
    return all(key in content for key in (b'"images"', b'"categories"'))


def split_of(name: str) -> str | None:
    words = name.lower()
    return "val" if "val" in words else "train" if "train" in words or "test" not in words else None


def read_entries(path: Path) -> dict[str, Entry]:
    document = read_json(path)
    try:
        names = {category["id"]: str(category["name"]).strip() for category in document["categories"]}
        entries = {
            image["id"]: Entry(image["file_name"], (int(image["height"]), int(image["width"])), [])
            for image in document["images"]
        }
        annotations = document.get("annotations", [])
        for each in annotations:
            entries[each["image_id"]].shapes.append((names[each["category_id"]], each.get("segmentation")))
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not whole COCO ({error!r}). Export it again.") from None
    if annotations and not any(each.get("segmentation") for each in annotations):
        raise UserError(f"{path} holds only boxes. Draw polygons or masks, and export them for segmentation.")
    return {f"{path}::{number}": entry for number, entry in entries.items()}


def encoded(segmentation: Any, size: tuple[int, int]) -> Any:
    if isinstance(segmentation, list):
        outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
        polygons = [read_points(outline).ravel().tolist() for outline in outlines if len(outline) >= 6]
        return run_lengths.merge(run_lengths.frPyObjects(polygons or [[0] * 6], *size))
    if tuple(segmentation["size"]) != size:
        raise ValueError("its mask is not of its image's size")
    is_plain = isinstance(segmentation["counts"], list)
    return run_lengths.frPyObjects(segmentation, *size) if is_plain else segmentation


def shared_ending(first: str, second: str) -> int:
    pairs = zip(first.split("/")[::-1], second.split("/")[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


class Reader(Drawn):
    @cached_property
    def files(self) -> dict[str | None, list[Path]]:
        """By split. Those of a `test` split are under None, and are not used."""
        files: dict[str | None, list[Path]] = {
            split: [self.root / str(each.annotations)] for split, each in self.declared.splits.items()
        }
        for path in [] if files else sorted(path for place in PLACES for path in self.root.glob(place)):
            if is_coco(path):
                files.setdefault(split_of(str(path.relative_to(self.root))), []).append(path)
        if not files:
            raise UserError(f"datasets.{self.name}.root: {self.root} holds no COCO file. Correct the path.")
        return files if files.keys() != {None} else {"train": files[None]}

    @cached_property
    def entries(self) -> dict[Path, dict[str, Entry]]:
        return {path: read_entries(path) for paths in self.files.values() for path in paths}

    def found_splits(self) -> list[str]:
        return [split for split in ("train", "val") if split in self.files]

    def found_labels(self) -> list[str]:
        entries = [entry for each in self.entries.values() for entry in each.values()]
        return sorted({label for entry in entries for label, shape in entry.shapes if shape})

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in find_images(self.root):
            paths.setdefault(unicodedata.normalize("NFC", os.path.basename(path)), []).append(path)
        return paths

    def locate(self, file_name: str, home: Path) -> str | None:
        """Tools write names with the folders of their own machine, so the best-fitting file is taken."""
        wanted = unicodedata.normalize("NFC", file_name.replace("\\", "/"))
        name = os.path.basename(wanted)
        subset = home.stem.rpartition("_")[2]  # CVAT keeps instances_x.json's images in images/x
        return max(
            self.by_name.get(name) or self.by_name.get(unquote(name), []),
            key=lambda path: (
                shared_ending(path, wanted),
                Path(path).is_relative_to(home.parent),
                f"/{subset}/" in path,
            ),
            default=None,
        )

    def find(self, split: str) -> Scan:
        masks: dict[str, str | None] = {}
        faults = []
        for path in self.files[split]:
            for place, entry in self.entries[path].items():
                labelled = any(shape for _, shape in entry.shapes) or self.declared.empty == "background"
                if not (image := self.locate(entry.file_name, path)):
                    faults.append(f"{path} lists {entry.file_name}, which is not under {self.root}. Add it.")
                elif labelled and masks.get(image):
                    faults.append(f"{image} is labelled in {masks[image]} and {place}. Keep one.")
                else:
                    masks[image] = place if labelled else masks.get(image)
        if split == "train" and not self.declared.train:
            masks = dict.fromkeys(self.unlisted_beside(masks)) | masks
        return [
            Sample(os.path.relpath(image, self.root), image, mask) for image, mask in sorted(masks.items())
        ], faults

    def unlisted_beside(self, images: Iterable[str]) -> list[str]:
        folders = set(map(os.path.dirname, images))
        listed = {
            self.locate(entry.file_name, path)
            for path, each in self.entries.items()
            for entry in each.values()
        }
        everything = (path for paths in self.by_name.values() for path in paths)
        return [path for path in everything if os.path.dirname(path) in folders and path not in listed]

    def entry(self, place: str) -> Entry | None:
        return self.entries.get(Path(place.rpartition("::")[0]), {}).get(place)

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        entries = {place: self.entry(place) for place in places}
        drawn = {place: digest(entry[1:]) for place, entry in entries.items() if entry}
        return drawn | hashes.of(entries.keys() - drawn.keys())

    def read_mask(self, sample: Sample) -> Labels:
        entry, size = self.entry(str(sample.mask)), self.shape(sample)
        assert entry
        if sorted(entry.size) != sorted(size):
            raise UserError(
                f"{sample.mask} was drawn at {entry.size[1]}x{entry.size[0]}, but {sample.image} is"
                f" {size[1]}x{size[0]}. Use the image that was labelled."
            )
        try:
            shapes = [(label, encoded(shape, entry.size)) for label, shape in entry.shapes if shape]
            # COCO has no order, so the small lie on top.
            shapes.sort(key=lambda each: -int(run_lengths.area(each[1])))
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                masks = ((label, WHOLE, run_lengths.decode(shape).view(bool)) for label, shape in shapes)
                labels, strays = self.paint(masks, entry.size, str(sample.mask))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{sample.mask} has a broken segmentation ({error}). Export it again.") from None
        return (labels if entry.size == size else turned_like(sample.image, labels)), strays


def turned_like(image: str, labels: np.ndarray) -> np.ndarray:
    """For a tool that showed the image without its EXIF rotation."""
    mask = Image.fromarray(labels)
    with opened(image) as picture:
        mask.getexif()[ORIENTATION] = picture.getexif().get(ORIENTATION, 1)
    return np.array(ImageOps.exif_transpose(mask))

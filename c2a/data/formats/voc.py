"""Pascal VOC, and CVAT's "Segmentation mask" export."""

import os
import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from c2a.data.formats.base import Format, Labels, Sample, Scan
from c2a.data.images import find_images, opened
from c2a.data.masks import VOID, Legend, Values
from c2a.data.parallel import parallel_map
from c2a.errors import UserError

IMAGES, MASKS, LISTS, LABEL_MAP = "JPEGImages", "SegmentationClass", "ImageSets/Segmentation", "labelmap.txt"
PASCAL = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike"
    " person pottedplant sheep sofa train tvmonitor"
)
LABEL_LINE = re.compile(r"(.+):\s*(\d+),\s*(\d+),\s*(\d+)\s*(:[^:]*){0,2}")
BLANK_BYTES = 100_000  # a larger PNG holds more than one colour


def lines_of(path: Path) -> list[str]:
    try:
        lines = unicodedata.normalize("NFC", path.read_text("utf-8-sig")).splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return [line.strip() for line in lines if line.strip()]


def read_label_map(path: Path) -> dict[str, list[str]]:
    classes = {}
    for line in lines_of(path):
        if match := LABEL_LINE.fullmatch(line):
            classes[match[1]] = ["#{:02X}{:02X}{:02X}".format(*map(int, match.group(2, 3, 4)))]
        elif not line.startswith("#"):
            raise UserError(f"{path} has the line '{line}'. Write it as name:R,G,B::")
    return classes


def by_stem(folder: Path) -> dict[str, str]:
    names = {os.path.splitext(os.path.relpath(path, folder))[0]: path for path in find_images(folder)}
    return {unicodedata.normalize("NFC", name): path for name, path in names.items()}


class Reader(Format):
    @cached_property
    def label_map(self) -> dict[str, list[str]]:
        return read_label_map(self.root / LABEL_MAP) if (self.root / LABEL_MAP).exists() else {}

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        pascal = {name: [index] for index, name in enumerate(PASCAL.split())}
        mapped = {
            name: values for name, values in self.label_map.items() if values[0] not in self.declared.ignore
        }
        return self.declared.classes or mapped or pascal

    @cached_property
    def ignore(self) -> Values:
        used = {value for values in self.classes.values() for value in values}
        return [*self.declared.ignore, *(void for void in (VOID, "#E0E0C0") if void not in used)]

    @cached_property
    def lists(self) -> dict[str, list[Path]]:
        if declared := self.declared.splits:
            return {split: [self.root / LISTS / f"{each.list}.txt"] for split, each in declared.items()}
        found = {path.stem.lower(): path for path in sorted((self.root / LISTS).glob("[!.]*.txt"))}
        val = [path for name, path in found.items() if name.startswith("val")]
        others = [path for name, path in found.items() if not name.startswith(("val", "test"))]
        return {"train": [found["train"]] if "train" in found else others} | ({"val": val} if val else {})

    def found_splits(self) -> list[str]:
        return list(self.lists)

    def listed(self, split: str) -> set[str]:
        return {name.replace("\\", "/") for path in self.lists.get(split, []) for name in lines_of(path)}

    def find(self, split: str) -> Scan:
        images, masks = by_stem(self.root / IMAGES), by_stem(self.root / MASKS)
        if not images:
            raise UserError(
                f"datasets.{self.name}.root: {self.root / IMAGES} holds no images. Export with the images,"
                f" or copy them there. The root holds {IMAGES}/, {MASKS}/ and {LISTS}/."
            )
        names = (self.listed(split) or set(images)) - (self.listed("val") if split == "train" else set())
        faults = [
            f"{self.root / LISTS} lists {name}, which is not in {IMAGES}. Add it."
            for name in names - set(images)
        ]
        found = sorted(names.intersection(images))
        kept = parallel_map(self.unless_blank, [masks.get(name) for name in found])
        samples = [Sample(name, images[name], mask) for name, mask in zip(found, kept, strict=True)]
        return samples, sorted(faults)

    def unless_blank(self, mask: str | None) -> str | None:
        """CVAT writes a black mask for each image that nobody has labelled yet."""
        may_be_blank = self.label_map and self.declared.empty == "unlabelled"
        if mask and may_be_blank and os.path.getsize(mask) < BLANK_BYTES:
            with opened(mask) as picture:
                return mask if picture.convert("RGB").getbbox() else None
        return mask

    def mask_settings(self) -> object:
        return [super().mask_settings(), list(self.label_map.values())]

    @cached_property
    def by_position(self) -> Legend:
        positions = {values[0]: index for index, values in enumerate(self.label_map.values())}

        def numbered(values: Values) -> list[int | str]:
            return [positions.get(str(value), value) for value in values]

        return Legend(
            {name: numbered(values) for name, values in self.classes.items()}, numbered(self.ignore)
        )

    def read_mask(self, sample: Sample) -> Labels:
        """With a label map, a grey mask holds positions in it."""
        with opened(str(sample.mask)) as mask:
            if self.label_map and mask.mode == "L" and mask.format == "PNG":
                return self.by_position.translate(np.asarray(mask))
        return super().read_mask(sample)

"""What the papers' datasets have in common: a fixed layout and fixed classes."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from c2a.config.datasets import Dataset
from c2a.data.files import find_images
from c2a.data.formats.base import Format, Sample, Scan, reader_of
from c2a.data.masks import Values
from c2a.errors import UserError

MAX_STAND_INS = 3000


class Outline(NamedTuple):
    """What a plan needs of a dataset that is not downloaded yet."""

    classes: list[str]
    colours: list[str]
    subsets: dict[str, list[str]]
    group: str | None
    names: dict[str, list[str]]  # stand-ins for each split's images
    instructions: str


class Download(Format):
    has_official_splits = True
    homepage: ClassVar[str]
    layout: ClassVar[str]
    counts: ClassVar[dict[str, int]]  # of each split's images in the whole download
    groups: ClassVar[dict[str, int]] = {}  # of each split's cities
    raw_values: ClassVar[range]

    @property
    def own_classes(self) -> Mapping[str, Values]:
        raise NotImplementedError

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        return self.declared.classes or self.own_classes

    @cached_property
    def ignore(self) -> Values:
        used = {value for values in self.classes.values() for value in values}
        return [*(value for value in self.raw_values if value not in used), *self.declared.ignore]

    def locate(self, *patterns: str) -> Path | None:
        return next((path for pattern in patterns for path in sorted(self.root.glob(pattern))), None)

    def require(self, *patterns: str) -> Path:
        if found := self.locate(*patterns):
            return found
        near = [*self.root.glob(f"*/{patterns[0]}"), *self.root.resolve().parent.glob(patterns[0])]
        remedy = f"Set root to {near[0].parents[patterns[0].count('/')]}." if near else "Correct the root."
        raise UserError(
            f"datasets.{self.name}.root: {self.root} holds no {patterns[0]}. {remedy}"
            f" {self.expected_layout()}"
        )

    def expected_layout(self) -> str:
        return "The expected layout is:\n" + "\n".join(f"  <root>/{line}" for line in self.layout.split("\n"))

    def paired(self, images: Path, masks: Path | None, mask_name: Callable[[str], str] = str) -> Scan:
        """People fetch parts of a dataset, so a file without its partner is no fault."""
        present = {path[len(str(masks)) + 1 :]: path for path in find_images(masks)} if masks else {}
        paths = {path[len(str(images)) + 1 :]: path for path in find_images(images)}
        if not paths:
            raise UserError(f"datasets.{self.name}.root: {images} holds no images. Unpack them there.")
        return [Sample(name, path, present.get(mask_name(name))) for name, path in paths.items()], []


def outline(name: str, declared: Dataset) -> Outline:
    """Touches no file of the dataset."""
    reader = reader_of(declared.format)(name, declared.model_copy(update={"root": "."}))
    assert isinstance(reader, Download)
    names = {}
    for split, count in reader.counts.items():
        limit = declared.limit if split == "train" and declared.limit else count
        numbers = range(min(count, limit, MAX_STAND_INS))
        names[split] = [f"{split}{number % reader.groups.get(split, 1)}_{number:06}" for number in numbers]
    instructions = (
        f"Get it from {reader.homepage}, and unpack it into {declared.root}. {reader.expected_layout()}"
    )
    return Outline(list(reader.classes), reader.colours, reader.subsets, reader.group, names, instructions)


def number_of(name: str) -> int:
    return int("0" + "".join(filter(str.isdecimal, os.path.splitext(name)[0].rpartition("-")[2])))

"""What the rest of the package asks of a dataset, whatever its format."""

import importlib
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.files import find_images, part_digest, split_place
from c2a.data.images import PLAIN, read_values, render, upright_shape
from c2a.data.intensity import Intensity, declared_over
from c2a.data.masks import Legend, Values
from c2a.data.palette import class_colours
from c2a.data.samples import Sample
from c2a.errors import UserError
from c2a.hashing import Hashes, digest

Labels = tuple[np.ndarray, Counter[str]]  # class indices, and how many pixels had each undeclared value
Scan = tuple[list[Sample], list[str]]  # the samples, and what is wrong with their files' names


class KnownMisfit(UserError):
    """A faulty pair that the official download is known to hold. It is left out and listed."""


class Format(ABC):
    misfit: ClassVar[type[UserError]] = UserError
    subsets: ClassVar[dict[str, list[str]]] = {}  # further sets of classes over which papers average
    has_official_splits: ClassVar[bool] = False  # so its many images need not be searched for copies
    pages_are_bands = False

    def __init__(self, name: str, declared: Dataset) -> None:
        self.name = name
        self.declared = declared
        self.root = Path(declared.root).expanduser()
        if not self.root.is_dir():
            raise UserError(f"datasets.{name}.root: {self.root} is not a folder. Correct the path.")

    @property
    def splits(self) -> list[str]:
        return self.found_splits() or ["train"]

    def found_splits(self) -> list[str]:
        return list(self.declared.splits)

    @abstractmethod
    def find(self, split: str) -> Scan: ...

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        return self.declared.classes

    @cached_property
    def ignore(self) -> Values:
        return self.declared.ignore

    @property
    def colours(self) -> list[str]:
        return class_colours(self.classes)

    @property
    def group(self) -> str | None:
        return self.declared.group.pattern if self.declared.group else None

    def scan(self, split: str) -> Scan:
        samples, faults = self.find(split)
        if split == "train" and self.declared.unlabelled:
            folder = self.root / os.path.expanduser(self.declared.unlabelled)
            if not (paths := find_images(folder)):
                raise UserError(
                    f"datasets.{self.name}.unlabelled: {folder} holds no images. Correct the path."
                )
            known = {os.path.abspath(sample.image) for sample in samples}
            samples = samples + [
                Sample(f"unlabelled/{os.path.relpath(path, folder)}", path, None)
                for path in paths
                if os.path.abspath(path) not in known
            ]
        return samples, faults

    def samples(self, split: str) -> list[Sample]:
        samples, faults = self.scan(split)
        if faults:
            more = f" `c2a check` lists {len(faults) - 1} more." if faults[1:] else ""
            raise UserError(faults[0] + more)
        return samples

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        """The content hashes of some samples' images or masks."""
        parts = {place: split_place(place) for place in places}
        files = hashes.of({path for path, _ in parts.values()})
        return {place: part_digest(files[path], part) for place, (path, part) in parts.items()}

    @property
    def mask_key(self) -> str:
        """All that decides the labels, apart from what `digests` covers."""
        return digest([self.declared.format, self.mask_settings()])

    def mask_settings(self) -> object:
        return [list(self.classes.values()), sorted(self.ignore, key=str)]

    def scored_intensity(self, of_model: Intensity) -> Intensity:
        return declared_over(self.declared, of_model)

    @cached_property
    def legend(self) -> Legend:
        return Legend(self.classes, self.ignore)

    def values(self, sample: Sample, rough: bool = False) -> np.ndarray:
        """Height x width x bands, as the file holds them."""
        return read_values(sample.image, rough)

    def image(self, sample: Sample, intensity: Intensity = PLAIN, rough: bool = False) -> np.ndarray:
        return render(self.values(sample, rough), intensity, sample.image)

    def shape(self, sample: Sample) -> tuple[int, int]:
        return upright_shape(sample.image)

    def read_mask(self, sample: Sample) -> Labels:
        return self.legend.read(str(sample.mask))

    def labels(self, sample: Sample) -> Labels:
        (labels, strays), (height, width) = self.read_mask(sample), self.shape(sample)
        if labels.shape != (height, width):
            raise self.misfit(
                f"{sample.mask} is {labels.shape[1]}x{labels.shape[0]}, but its image {sample.image} is"
                f" {width}x{height}. Export the labels at the image's size."
            )
        return labels, strays


def format_module(declared: Dataset) -> str:
    return f"c2a.data.formats.{declared.format}"


def open_dataset(name: str, declared: Dataset) -> Format:
    return importlib.import_module(format_module(declared)).Reader(name, declared)

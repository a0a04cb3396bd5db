"""What the rest of the package asks of a dataset, whatever its format."""

import importlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.images import read_image, upright_shape
from c2a.data.masks import Legend, Values
from c2a.errors import UserError


class Sample(NamedTuple):
    name: str
    image: str
    mask: str | None


class Format(ABC):
    def __init__(self, name: str, declared: Dataset) -> None:
        self.name = name
        self.declared = declared
        self.root = Path(declared.root).expanduser()
        self.classes: Mapping[str, Values] = declared.classes
        self.ignore: Values = declared.ignore

    @property
    @abstractmethod
    def splits(self) -> list[str]: ...

    @abstractmethod
    def scan(self, split: str) -> tuple[list[Sample], list[str]]:
        """The split's samples, and what is wrong with its files' names."""

    def samples(self, split: str) -> list[Sample]:
        samples, faults = self.scan(split)
        if faults:
            more = f" `c2a check` lists {len(faults) - 1} more." if faults[1:] else ""
            raise UserError(faults[0] + more)
        return samples

    @cached_property
    def legend(self) -> Legend:
        return Legend(self.classes, self.ignore)

    def image(self, sample: Sample) -> np.ndarray:
        return read_image(sample.image)

    def labels(self, sample: Sample) -> tuple[np.ndarray, Counter[str]]:
        assert sample.mask
        labels, strays = self.legend.read(sample.mask)
        height, width = upright_shape(sample.image)
        if labels.shape != (height, width):
            raise UserError(
                f"{sample.mask} is {labels.shape[1]}x{labels.shape[0]}, but its image {sample.image} is"
                f" {width}x{height}. Export the mask at its image's size."
            )
        return labels, strays


def format_module(declared: Dataset) -> str:
    return f"c2a.data.formats.{declared.format}"


def open_dataset(name: str, declared: Dataset) -> Format:
    return importlib.import_module(format_module(declared)).Reader(name, declared)

"""What the formats of drawn shapes have in common: named labels, and pixels that no shape covers."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from c2a.config.datasets import MAX_CLASSES
from c2a.data.formats.base import Format, Labels
from c2a.data.masks import UNDECLARED, VOID, Values
from c2a.errors import UserError, likely_fix

Shape = tuple[str, tuple[slice, slice], np.ndarray]  # a label, a window of the image, and where in it it lies
FARTHEST = 1e6


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Export it again.") from None


def read_points(values: Any) -> np.ndarray:
    points = np.array(values, float).reshape(-1, 2)
    if not (np.abs(points) < FARTHEST).all():  # drawing such a shape would never end
        raise ValueError("a coordinate is missing or far outside the image")
    return points


class Drawn(Format):
    def found_labels(self) -> list[str]:
        raise NotImplementedError

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        classes: Mapping[str, Values] = self.declared.classes or {
            label: [label] for label in self.found_labels() if label not in self.ignore
        }
        if self.declared.uncovered not in (*classes, "void"):
            if self.declared.uncovered != "background":
                fix = likely_fix(self.declared.uncovered, [*classes, "void", "background"])
                raise UserError(f"params.yaml: datasets.{self.name}.uncovered: no such class. {fix}")
            classes = {"background": [], **classes}
        if len(classes) > MAX_CLASSES:
            raise UserError(
                f"{self.root} has {len(classes)} classes. Merge them into {MAX_CLASSES} or fewer."
            )
        return classes

    @cached_property
    def indices(self) -> dict[str, int]:
        named = {name: index for index, name in enumerate(self.classes)}
        listed = {str(label): named[name] for name, labels in self.classes.items() for label in labels}
        return named | listed | {str(label): VOID for label in self.ignore}

    def mask_settings(self) -> object:
        return [self.indices, self.declared.uncovered]

    def paint(self, shapes: Iterable[Shape], size: tuple[int, int], place: str) -> Labels:
        """Later shapes cover earlier ones."""
        uncovered = self.declared.uncovered
        labels = np.full(
            size, list(self.classes).index(uncovered) if uncovered in self.classes else VOID, np.uint8
        )
        for label, window, inside in shapes:
            if (index := self.indices.get(label, UNDECLARED)) == UNDECLARED:
                key = f"datasets.{self.name}"
                raise UserError(f"{place} has the label '{label}'. Add it to {key}.classes or {key}.ignore.")
            labels[window][inside] = index
        return labels, Counter()

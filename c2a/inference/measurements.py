"""measurements.csv: for each image and class, its pixels, their share and the number of separate objects."""

import csv
import os
from pathlib import Path

import numpy as np

from c2a.data.files import printable
from c2a.data.masks import count_labels
from c2a.hashing import file_digest
from c2a.inference.outputs import unfinished

HEADER = ["image", "class", "pixels", "share", "objects"]
Row = list[str]


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(tuple("=+-@\t\r")) else text


def count_objects(inside: np.ndarray) -> int:
    """Pixels that touch at a corner are one object, so that a diagonal crack is."""
    import cv2  # slow to import

    return cv2.connectedComponents(inside.view(np.uint8), connectivity=8)[0] - 1


def measure(name: str, labels: np.ndarray, classes: list[str]) -> list[Row]:
    rows = []
    for index, pixels in enumerate(count_labels(labels)[: len(classes)].tolist()):
        numbers = pixels, f"{pixels / labels.size:.6g}", count_objects(labels == index) if pixels else 0
        rows.append([as_text(printable(name)), as_text(classes[index]), *map(str, numbers)])
    return rows


class Measurements:
    """A CSV file has no room for a signature, so its hash lies in a hidden file beside it."""

    def __init__(self, out: Path) -> None:
        self.path, self.signature = out / "measurements.csv", out / ".measurements.hash"

    def may_replace(self) -> bool:
        if not self.path.exists():
            return True
        return self.signature.is_file() and self.signature.read_bytes() == file_digest(self.path).encode()

    def write(self, rows: list[Row]) -> None:
        """The rows of earlier predictions stay, as their masks do."""
        earlier: list[Row] = []
        if self.path.exists():
            with open(self.path, newline="", encoding="utf-8") as file:
                earlier = list(csv.reader(file))[1:]
        replaced = set(map(stem_of, rows))
        with open(unfinished(self.path), "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [HEADER, *(row for row in earlier if stem_of(row) not in replaced), *rows]
            )
        unfinished(self.path).replace(self.path)
        self.signature.write_text(file_digest(self.path))


def stem_of(row: Row) -> str:
    return os.path.splitext(row[0])[0]

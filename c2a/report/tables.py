"""Tables of results, and their CSV form."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from c2a.report.results import Group


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Any]]


def score_table(groups: list[Group]) -> Table:
    tests = list(dict.fromkeys(test for group in groups for test in group.first.tests))
    header = ["Method", "Labels", "Seeds", "mIoU", "Pixel accuracy", *(f"mIoU on {test}" for test in tests)]
    rows = [
        [group.label, group.shots, len(group.results), group.score("miou"), group.score("pixel_accuracy")]
        + [group.score("miou", test) if test in group.first.tests else None for test in tests]
        for group in groups
    ]
    return Table("Scores", header, rows)


def class_table(groups: list[Group]) -> Table:
    classes = list(dict.fromkeys(name for group in groups for name in group.first.scores["classes"]))
    rows = [
        [
            group.label,
            group.shots,
            *map(dict(zip(group.first.scores["classes"], group.iou, strict=True)).get, classes),
        ]
        for group in groups
    ]
    return Table("IoU per class", ["Method", "Labels", *classes], rows)


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)

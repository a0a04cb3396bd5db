"""Tables as CSV and as LaTeX, in which names stay text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from c2a.report.results import Spread
from c2a.report.tables import Table

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)


def plain_numbers(table: Table) -> list[Sequence[Any]]:
    """A column of spreads becomes two: the means, and the standard deviations."""

    def part(cell: Any, field: str) -> Any:
        value = getattr(cell, field) if isinstance(cell, Spread) else cell if field == "mean" else None
        return round(value, 3) if isinstance(value, float) else value

    columns = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        columns.append([heading, *(part(cell, "mean") for cell in cells)])
        if any(isinstance(cell, Spread) for cell in cells):
            columns.append([f"{heading} sd", *(part(cell, "deviation") for cell in cells)])
    return list(zip(*columns, strict=True))


def latex(table: Table) -> str:
    header, *rows = (
        " & ".join("--" if cell is None else str(cell).translate(LATEX) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    opening = r"\begin{tabular}{l" + "r" * (len(table.header) - 1) + "}"
    return "\n".join([opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def write_table(folder: Path, table: Table) -> None:
    write_csv(folder / f"{table.name}.csv", plain_numbers(table))
    (folder / f"{table.name}.tex").write_text(latex(table), "utf-8")

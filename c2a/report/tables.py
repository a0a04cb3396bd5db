"""An experiment's tables."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from c2a.report.results import Group, Published, spread

Column = Callable[[Group], Any]


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[Any]]


def tabulate(name: str, title: str, groups: list[Group], columns: dict[str, Column]) -> Table:
    """A row for each group. Columns with nothing in them are left out."""
    columns = {"Method": lambda group: group.label, "Labels": lambda group: group.shots} | columns
    cells = {heading: list(map(column, groups)) for heading, column in columns.items()}
    kept = {heading: each for heading, each in cells.items() if any(cell is not None for cell in each)}
    return Table(name, title, list(kept), [list(row) for row in zip(*kept.values(), strict=True)])


def published(key: str, test: str | None, group: Group) -> float | Published | None:
    if test:
        return group.published.get("test", {}).get(test)
    mean, margin = group.published.get(key), group.published.get(f"{key}_margin")
    return Published(mean, margin, 0) if mean and margin else mean


def score_table(groups: list[Group]) -> Table:
    measures: dict[str, tuple[str, str | None]] = {"mIoU": ("miou", None)}
    for run in (group.first.run for group in groups):
        measures |= {f"mIoU over {size}": (f"miou_{size}", None) for size in run.subsets}
        measures |= {f"mIoU on {test}": ("miou", test) for test in run.tests}
    columns: dict[str, Column] = {"Seeds": lambda group: len(group.results)}
    for heading, (key, test) in (measures | {"Pixel accuracy": ("pixel_accuracy", None)}).items():
        columns[heading] = partial(Group.score, key=key, test=test)
        columns[f"Published {heading[0].lower()}{heading[1:]}"] = partial(published, key, test)
    columns["Published mIoU, classes unstated"] = partial(published, "unstated", None)
    return tabulate("scores", "Scores", groups, columns)


def difference_table(groups: list[Group]) -> Table | None:
    """Each pair of settings with as many labels. A seed fixes the shots, so its two runs are a pair."""
    rows = []
    for first, second in itertools.combinations(groups, 2):
        earlier = {each.run.seed: each.scores["miou"] for each in first.results}
        gains = [
            each.scores["miou"] - earlier[each.run.seed]
            for each in second.results
            if each.run.seed in earlier
        ]
        if first.shots == second.shots and (gain := spread(gains)) and gain.deviation is not None:
            from scipy.special import stdtrit  # slow to import, and most reports need none

            reach = float(stdtrit(gain.seeds - 1, 0.975)) * gain.deviation / gain.seeds**0.5
            numbers = (round(gain.mean + each, 2) or 0.0 for each in (0, -reach, reach))  # never -0.0
            rows.append([second.label, first.label, first.shots, gain.seeds, *numbers])
    header = ["Method", "Against", "Labels", "Seeds", "Gain in mIoU", "95% from", "to"]
    return Table("differences", "Paired differences over seeds", header, rows) if rows else None


def shots_table(groups: list[Group]) -> Table | None:
    """Methods down and label counts across, as the papers have it."""
    counts = sorted({group.shots for group in groups})
    if len(counts) < 2 + (0 in counts):
        return None
    rows: dict[str, dict[int, Any]] = {}
    for group in groups:
        rows.setdefault(group.label, {})[group.shots] = group.score("miou")
        if "miou" in group.published:
            rows.setdefault(f"{group.label} (published)", {})[group.shots] = published("miou", None, group)
    header = ["Method", *(f"{count} labels" for count in counts)]
    return Table(
        "labels", "mIoU by label count", header, [[name, *map(row.get, counts)] for name, row in rows.items()]
    )


def class_table(measure: str, groups: list[Group]) -> Table:
    classes = list(dict.fromkeys(name for group in groups for name in group.first.scores["classes"]))
    rows = []
    for group in groups:
        rows.append([group.label, group.shots, *map(group.per_class[measure].get, classes)])
        if measure == "IoU" and "iou" in group.published:
            rows.append([f"{group.label} (published)", group.shots, *group.published["iou"]])
    name = "classes" if measure == "IoU" else measure.lower()
    return Table(name, f"{measure} per class", ["Method", "Labels", *classes], rows)


def measure_table(group: Group) -> Table:
    """One group's classes down, and the measures across."""
    measures = group.per_class
    rows = [[name, *(each[name] for each in measures.values())] for name in group.first.scores["classes"]]
    return Table("measures", "Each class", ["Class", *measures], rows)


def image_table(groups: list[Group]) -> Table | None:
    """Each scored image of each group's first seed, the worst first."""
    classes = list(dict.fromkeys(name for group in groups for name in group.first.scores["classes"]))
    rows = []
    for group in groups:
        scores = group.first.scores
        for image in sorted(scores.get("per_image", []), key=lambda each: (each["iou"] is None, each["iou"])):
            ious = dict(zip(scores["classes"], image["classes"], strict=True))
            values = (image["iou"], *map(ious.get, classes))
            rows.append([group.first.run.name, image["name"], *(each and round(each, 1) for each in values)])
    return Table("images", "IoU of each image", ["Run", "Image", "IoU", *classes], rows) if rows else None


def agreement(contingency: list[list[int]]) -> dict[str, float]:
    """How well clusters, the columns, match the true classes, the rows."""
    from sklearn.metrics import mutual_info_score  # slow to import, and most reports need none

    counts = np.array(contingency)
    shared, *entropies = (
        mutual_info_score(None, None, contingency=table)
        for table in (counts, np.diag(counts.sum(0)), np.diag(counts.sum(1)))
    )
    return {
        "Normalised mutual information": 100 * shared / max(np.mean(entropies), 1e-12),
        "Purity": 100 * counts.max(0).sum() / counts.sum(),
        "Largest cluster": 100 * counts.sum(0).max() / counts.sum(),
    }


def cluster_table(groups: list[Group]) -> Table | None:
    rows = []
    for group in groups:
        if measures := [
            agreement(each.scores["clusters"]) for each in group.results if each.scores.get("clusters")
        ]:
            headings = list(measures[0])
            rows.append(
                [group.label, group.shots, *(spread(each[name] for each in measures) for name in headings)]
            )
    return (
        Table("clusters", "Clusters against true classes", ["Method", "Labels", *headings], rows)
        if rows
        else None
    )


def all_tables(groups: list[Group]) -> list[Table]:
    per_class = [partial(class_table, measure) for measure in groups[0].per_class]
    makers: list[Callable] = [
        shots_table,
        score_table,
        difference_table,
        *per_class,
        cluster_table,
        image_table,
    ]
    return list(filter(None, (make(groups) for make in makers)))

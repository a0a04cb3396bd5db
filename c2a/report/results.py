"""A project's scored runs, grouped over seeds."""

import csv
import json
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c2a.job import STORE

Curves = dict[str, list[tuple[int, float]]]


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # the sample's standard deviation; one run has none
    seeds: int

    def __str__(self) -> str:
        return f"{self.mean:.1f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


def spread(values: Iterable[float | None]) -> Spread | None:
    if not (known := [value for value in values if value is not None]):
        return None
    return Spread(statistics.fmean(known), statistics.stdev(known) if known[1:] else None, len(known))


@dataclass
class Result:
    plan: dict[str, Any]  # what the planner says of the run

    def read_scores(self, job_id: str) -> dict[str, Any]:
        scores = json.loads((STORE / job_id / "scores.json").read_text())
        for name, classes in self.plan["subsets"].items():
            if set(classes) <= set(scores["classes"]):
                mean = spread(scores["iou"][scores["classes"].index(each)] for each in classes)
                scores[f"miou_{name}"] = mean.mean if mean else 0.0
        return scores

    @cached_property
    def scores(self) -> dict[str, Any]:
        return self.read_scores(self.plan["scores"])

    @cached_property
    def tests(self) -> dict[str, dict[str, Any]]:
        return {dataset: self.read_scores(job_id) for dataset, job_id in self.plan["tests"].items()}

    @cached_property
    def labels(self) -> dict[str, dict[str, int]]:
        """For the source and the target, each class's pixels in what was trained on."""
        phases = [
            json.loads((STORE / job_id / "labels.json").read_text()) for job_id, _ in self.plan["phases"]
        ]
        return {head: pixels for phase in phases for head, pixels in phase.items()}

    @property
    def missing_classes(self) -> list[str]:
        return [name for name, pixels in self.labels.get("target", {}).items() if not pixels]

    @property
    def pictures(self) -> Path:
        return STORE / self.plan["scores"]

    def curves(self, kind: str) -> Curves:
        """Each series of `losses`, `clusters` or `counts`, with the phases laid end to end."""
        curves: Curves = {}
        offset = 0
        for job_id, steps in self.plan["phases"]:
            if (path := STORE / job_id / f"{kind}.csv").exists():
                for row in csv.DictReader(path.read_text().splitlines()):
                    step = offset + int(float(row.pop("step")))
                    for name in filter(row.get, row):
                        curves.setdefault(name, []).append((step, float(row[name])))
            offset += steps
        return curves

    def metrics(self) -> dict[str, Any]:
        def headline(scores: dict[str, Any]) -> dict[str, float]:
            return {
                key: round(scores[key], 3) for key in scores if key.startswith(("miou", "pixel_accuracy"))
            }

        entry = {key: self.plan[key] for key in ("method", "shots", "seed")} | headline(self.scores)
        entry["model"] = self.plan["model"]
        if self.tests:
            entry["test"] = {dataset: headline(scores) for dataset, scores in self.tests.items()}
        return entry


@dataclass
class Group:
    """Runs that differ only in their seed."""

    results: list[Result]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def label(self) -> str:
        plan = self.first.plan
        axes = {axis: value for axis, value in plan["axes"].items() if axis != "shots_per_group"}
        own = f"methods.{plan['method']}."
        return ", ".join(
            [plan["method"], *(f"{axis.removeprefix(own)} = {value}" for axis, value in axes.items())]
        )

    @property
    def shots(self) -> int:
        return self.first.plan["shots"]

    @property
    def published(self) -> dict[str, Any]:
        return self.first.plan["published"]

    def score(self, key: str, test: str | None = None) -> Spread | None:
        return spread(
            (result.tests.get(test, {}) if test else result.scores).get(key) for result in self.results
        )

    @property
    def iou(self) -> dict[str, Spread | None]:
        columns = zip(*(result.scores["iou"] for result in self.results), strict=True)
        return dict(zip(self.first.scores["classes"], map(spread, columns), strict=True))

    @property
    def confusion(self) -> np.ndarray:
        return np.sum([result.scores["confusion"] for result in self.results], axis=0)


def group_by_experiment(results: list[Result]) -> dict[str, list[Group]]:
    experiments: dict[str, dict[str, Group]] = {}
    for result in results:
        plan = result.plan
        same = json.dumps([plan["method"], plan["shots"], plan["axes"]])
        experiments.setdefault(plan["experiment"], {}).setdefault(same, Group([])).results.append(result)
    return {name: list(groups.values()) for name, groups in experiments.items()}

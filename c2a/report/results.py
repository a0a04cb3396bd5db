"""A project's scored runs, grouped over seeds."""

import csv
import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c2a.inference.metrics import class_scores, unscored
from c2a.report.description import RunDescription, ScoredSet
from c2a.stamps import SampleScores, read_stamp

MOSTLY_MISSED = 50  # percent of recall
COLLAPSED = 0.5  # the share of a domain that one cluster holds
STILL_IMPROVING = 2  # points of mIoU
Curves = dict[str, list[tuple[int, float]]]


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # the sample's standard deviation; one run has none
    seeds: int

    def __str__(self) -> str:
        return f"{self.mean:.1f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


class Published(Spread):
    """A paper's mean and ±, with the digits that it prints."""

    def __str__(self) -> str:
        return f"{self.mean} ± {self.deviation}"


def spread(values: Iterable[float | None]) -> Spread | None:
    if not (known := [value for value in values if value is not None]):
        return None
    return Spread(statistics.fmean(known), statistics.stdev(known) if known[1:] else None, len(known))


@dataclass
class Result:
    run: RunDescription

    def read_scores(self, scored: ScoredSet) -> dict[str, Any]:
        if not scored.folder:
            return {"no_score": scored.why_unscored}
        scores = json.loads((scored.folder / "scores.json").read_text())
        scores["unscored"] = unscored(np.array(scores["confusion"]), scores["classes"])
        for name, classes in self.run.subsets.items():
            if set(classes) <= set(scores["classes"]):
                mean = spread(scores["iou"][scores["classes"].index(each)] for each in classes)
                scores[f"miou_{name}"] = mean.mean if mean else 0.0
        return scores

    @cached_property
    def scores(self) -> dict[str, Any]:
        return self.read_scores(self.run.scored)

    @cached_property
    def tests(self) -> dict[str, dict[str, Any]]:
        return {dataset: self.read_scores(each) for dataset, each in self.run.tests.items()}

    @property
    def scored_tests(self) -> dict[str, dict[str, Any]]:
        return {dataset: scores for dataset, scores in self.tests.items() if "no_score" not in scores}

    @cached_property
    def labels(self) -> dict[str, dict[str, int]]:
        """For the source and the target, each class's pixels in what was trained on."""
        phases = [json.loads((phase.folder / "labels.json").read_text()) for phase in self.run.phases]
        return {head: pixels for phase in phases for head, pixels in phase.items()}

    @property
    def missing_classes(self) -> list[str]:
        return [name for name, pixels in self.labels.get("target", {}).items() if not pixels]

    @property
    def pictures(self) -> Path:
        assert self.run.scored.folder
        return self.run.scored.folder

    def phase_starts(self) -> Iterator[tuple[int, Path]]:
        """Each phase's first step and folder, with the phases laid end to end."""
        start = 0
        for phase in self.run.phases:
            yield start, phase.folder
            start += phase.steps

    def curves(self, kind: str) -> Curves:
        """Each series of `losses`, `clusters` or `counts`."""
        curves: Curves = {}
        for start, folder in self.phase_starts():
            if (path := folder / f"{kind}.csv").exists():
                for row in csv.DictReader(path.read_text().splitlines()):
                    step = start + int(float(row.pop("step")))
                    for name in filter(row.get, row):
                        curves.setdefault(name, []).append((step, float(row[name])))
        return curves

    @cached_property
    def sample_scores(self) -> SampleScores:
        return [
            (start + step, score)
            for start, folder in self.phase_starts()
            if (stamp := read_stamp(folder))
            for step, score in stamp.sample_scores
        ]

    @property
    def still_improving(self) -> str | None:
        """Says so if the sample's score rose clearly in the last two fifths, and did not fall at last."""
        if len(self.sample_scores) < 3:
            return None
        (step, earlier), (_, between), (_, last) = self.sample_scores[-3:]
        if last - earlier > STILL_IMPROVING and last >= between:
            return f"the score on a sample rose from {earlier:.1f} to {last:.1f} after step {step}"
        return None

    @property
    def collapse(self) -> str | None:
        """Says so if a cluster has grown by half or more, to hold most of its domain."""
        for name, points in self.curves("clusters").items():
            first, last = points[0][1], statistics.fmean(share for _, share in points[-len(points) // 10 :])
            if last > max(COLLAPSED, 1.5 * first):
                return f"one cluster grew from {first:.0%} to {last:.0%} of the {name.split()[0]}"
        return None

    def metrics(self) -> dict[str, Any]:
        def headline(scores: dict[str, Any]) -> dict[str, Any]:
            if "no_score" in scores:
                return scores
            numbers = {
                key: round(scores[key], 3) for key in scores if key.startswith(("miou", "pixel_accuracy"))
            }
            return numbers | ({"unscored": scores["unscored"]} if scores["unscored"] else {})

        entry = self.run.model_dump(include={"method", "shots", "seed"}) | headline(self.scores)
        entry["model"] = self.run.model
        entry |= {flag: True for flag in ("kept", "outdated") if getattr(self.run, flag)}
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
        run = self.first.run
        axes = {axis: value for axis, value in run.axes.items() if axis != "shots_per_group"}
        own = f"methods.{run.method}."
        return ", ".join(
            [run.method, *(f"{axis.removeprefix(own)} = {value}" for axis, value in axes.items())]
        )

    @property
    def shots(self) -> int:
        return self.first.run.shots

    @property
    def published(self) -> dict[str, Any]:
        return self.first.run.published

    def score(self, key: str, test: str | None = None) -> Spread | None:
        return spread(
            (result.tests.get(test, {}) if test else result.scores).get(key) for result in self.results
        )

    @cached_property
    def per_class(self) -> dict[str, dict[str, Spread | None]]:
        """By measure and then by class."""
        seeds = [class_scores(np.array(result.scores["confusion"])) for result in self.results]
        return {
            measure: {
                name: spread(seed[measure][index] for seed in seeds)
                for index, name in enumerate(self.first.scores["classes"])
            }
            for measure in seeds[0]
        }

    @property
    def missed_classes(self) -> dict[str, Spread]:
        recalls = self.per_class["Recall"].items()
        return {name: recall for name, recall in recalls if recall and recall.mean < MOSTLY_MISSED}

    @property
    def confusion(self) -> np.ndarray:
        return np.sum([result.scores["confusion"] for result in self.results], axis=0)


def group_by_experiment(results: list[Result]) -> dict[str, list[Group]]:
    experiments: dict[str, dict[str, Group]] = {}
    for result in results:
        run = result.run
        same = json.dumps([run.method, run.shots, run.axes])
        experiments.setdefault(run.experiment, {}).setdefault(same, Group([])).results.append(result)
    return {name: list(groups.values()) for name, groups in experiments.items()}

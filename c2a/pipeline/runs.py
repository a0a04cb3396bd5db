"""The jobs of one run: its method's phases, and the scoring of their result."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from c2a.config.phases import Phase
from c2a.config.run import Run
from c2a.data.formats.base import Format
from c2a.errors import UserError
from c2a.job import Job
from c2a.pipeline.inputs import Inputs
from c2a.pipeline.subsets import Subset

VIEW_BUDGET = 200  # many labels need fewer augmented views, and would make them slow


@dataclass(frozen=True)
class RunJobs:
    phases: list[Job]
    scores: Job
    tests: dict[str, Job]
    shots: int
    scoring: dict[str, Any]  # what the report says of the scored images

    @property
    def model(self) -> Job:
        return self.phases[-1]


def class_difference(first: Format, second: Format) -> str:
    pairs = ((first, second), (second, first))
    alone = {one.name: [name for name in one.classes if name not in other.classes] for one, other in pairs}
    return "; ".join(f"only '{name}' has {', '.join(classes)}" for name, classes in alone.items() if classes)


class RunPlanner:
    def __init__(self, inputs: Inputs, run: Run) -> None:
        self.inputs = inputs
        self.graph = inputs.graph
        self.run = run
        self.cached = run.model.frozen and not run.method_config.needs_pixels
        self.target = inputs.split(run.target, "train")
        self.classes = list(self.target.dataset.classes)
        self.uses_shots = any("labelled" in phase.streams for phase in run.phases)

    def plan(self) -> RunJobs:
        run = self.run
        if run.method_config.one_label_set:
            self.require_target_classes(str(run.source), f"the method {run.method} needs one label set")
        return self.scored_on_val() if "val" in self.target.dataset.splits else self.scored_on_held_out()

    def scored_on_val(self) -> RunJobs:
        val = self.inputs.split(self.run.target, "val").labelled
        unseen = val.unseen_in(self.target)
        scoring = {
            "held_out": False,
            "copies": val.count - unseen.count,
            "trained_on_val": not unseen.samples,
        }
        return self.jobs(self.target, unseen if unseen.samples else val, scoring)

    def scored_on_held_out(self) -> RunJobs:
        run, (kept, scored) = self.run, self.target.parted(self.inputs.hashes)
        scoring = {"held_out": True, "copies": 0, "trained_on_val": False}
        needs_all = run.shots == "all" or run.shots > kept.labelled.count
        if self.uses_shots and needs_all and not run.shots_per_group:
            # The model learns from every label, and a twin that never saw the held-out ones is scored.
            return self.jobs(self.target, scored, scoring, twin=self.phases(kept, kept.labelled)[-1])
        return self.jobs(kept, scored, scoring)

    def jobs(self, pool: Subset, scored: Subset, scoring: dict[str, Any], twin: Job | None = None) -> RunJobs:
        shots = self.inputs.shots(pool, self.run) if self.uses_shots else pool.labelled
        phases = self.phases(pool, shots)
        tests = {name: self.evaluate(phases[-1], self.test_set(name)) for name in self.run.test}
        scores = self.evaluate(twin or phases[-1], scored)
        return RunJobs(phases, scores, tests, shots.count if self.uses_shots else 0, scoring)

    def require_target_classes(self, name: str, reason: str) -> None:
        if difference := class_difference(self.inputs.dataset(name), self.target.dataset):
            raise UserError(f"params.yaml: {reason}, but {difference}. Give both the same `classes`.")

    def test_set(self, name: str) -> Subset:
        self.require_target_classes(name, "a test set needs the target's classes")
        return self.inputs.split(name, self.inputs.dataset(name).splits[-1]).labelled

    def label_set(self, dataset: Format) -> list[str]:
        """The same names in another order are the target's label set."""
        return self.classes if set(dataset.classes) == set(self.classes) else list(dataset.classes)

    def images(self, subset: Subset) -> Job:
        if self.cached:
            return self.inputs.maps(subset.at_most(self.run.embed.images), self.run.model, self.run.precision)
        return self.inputs.images(subset, self.run.model.short_side)

    def source(self, shots: Subset) -> dict[str, Job]:
        run, source = self.run, self.inputs.split(str(self.run.source), "train").labelled
        source = source.at_most(run.embed.images) if self.cached else source
        labelled = source.at_most(shots.count, run.seed) if run.method_config.cuts_source else source
        masks = self.inputs.masks(labelled, run.model.short_side, self.label_set(source.dataset))
        return {"source": self.images(source), "source_masks": masks}

    def stream(self, role: str, shots: Subset) -> dict[str, Job]:
        run, inputs = self.run, self.inputs
        if role == "source":
            return self.source(shots)
        if role != "labelled":
            dataset = {"unlabelled": run.target, "bridge": run.bridge, "unlabelled_source": run.source}[role]
            return {role: self.images(inputs.split(str(dataset), "train"))}
        labelled = inputs.images(shots, run.model.short_side)
        if self.cached:
            # The shots follow the seed, so their maps are a local pack, and `embed` depends on no label.
            count = min(run.augment.views, VIEW_BUDGET // max(shots.count, 1))
            views = ("", *(f".{view}" for view in range(count)))
            labelled = inputs.maps(shots, run.model, run.precision, views, stage="prepare")
        return {"labelled": labelled, "labelled_masks": inputs.masks(shots, run.model.short_side)}

    def phases(self, pool: Subset, shots: Subset) -> list[Job]:
        jobs, drawn = list[Job](), Counter[str]()
        for phase in self.run.phases:
            parents = {key: job for role in phase.streams for key, job in self.stream(role, shots).items()}
            settings = self.training(phase)
            settings["drawn"] = {role: drawn[role] for role in phase.streams}
            drawn.update(dict.fromkeys(phase.streams, phase.steps))
            if "unlabelled" in phase.streams and pool is not self.target:
                settings["withheld"] = self.target.parted(self.inputs.hashes)[1].hashes
            if jobs:
                parents["weights"] = jobs[-1]
            if phase.needs_centres:
                parents["centres"] = self.centres(parents, settings.get("withheld", []))
            local = self.run.train.model_dump(exclude={"steps"}) | {"weights": self.run.model.weights}
            uses = (f"c2a.methods.{phase.objective.partition('.')[0]}",)
            jobs.append(self.graph.add(phase.stage, settings, parents, uses=uses, local=local))
        return jobs

    def training(self, phase: Phase) -> dict[str, Any]:
        run = self.run
        settings: dict[str, Any] = run.model_dump(
            mode="json", include={"precision", "batch", "optimiser", "seed"}
        ) | {
            "objective": phase.objective,
            "method": phase.settings.model_dump(),
            "method_type": f"{type(phase.settings).__module__}:{type(phase.settings).__name__}",
            "streams": phase.streams,
            "steps": phase.steps,
            "model": self.inputs.encoding(run.model),
            "cached": self.cached,
            "augment": run.augment.model_dump(
                exclude={"views", "scale", "flip"} if self.cached else {"views"}
            ),
            "classes": {},
        }
        if "source" in phase.streams:
            settings["classes"]["source"] = self.label_set(self.inputs.dataset(str(run.source)))
        if phase.stage == "train" or phase.streams != ("source",):
            settings["classes"]["target"] = self.classes
        if phase.stage == "train":
            settings["colours"] = self.target.dataset.colours
            settings["predict"] = run.predict.model_dump()
        return settings

    def centres(self, parents: dict[str, Job], withheld: list[str]) -> Job:
        run = self.run
        settings = {
            "cells": run.features.cells,
            "seed": run.seed,
            "withheld": withheld,
            "cached": self.cached,
        }
        read = {role: parents[role] for role in ("weights", "unlabelled")}
        features = self.graph.add("features", settings, read)
        return self.graph.add(
            "centres", run.centres.model_dump() | {"seed": run.seed}, {"features": features}
        )

    def evaluate(self, model: Job, scored: Subset) -> Job:
        run = self.run
        parents = {
            "model": model,
            "masks": self.inputs.masks(scored, None, self.classes),
            "images": self.inputs.images(scored, run.model.short_side),
        }
        if self.cached:
            views = ("", ".flip") if run.predict.flip else ("",)
            parents["maps"] = self.inputs.maps(scored, run.model, run.precision, views, to_score=True)
        return self.graph.add("evaluate", {"pixadv": run.method_config.has_pixadv}, parents)

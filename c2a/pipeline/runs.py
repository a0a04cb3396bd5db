"""The jobs of one run: its method's phases, and the scoring of their result."""

from dataclasses import dataclass
from typing import Any

from c2a.config.methods import Phase
from c2a.config.run import Run
from c2a.data.palette import class_colours
from c2a.errors import UserError
from c2a.job import Job
from c2a.pipeline.inputs import Inputs, Subset

VIEW_BUDGET = 200  # many labels need fewer augmented views, and would make them slow


@dataclass(frozen=True)
class RunJobs:
    model: Job
    phases: list[Job]
    scores: Job
    tests: dict[str, Job]
    shots: int
    held_out: bool


class RunPlanner:
    def __init__(self, inputs: Inputs, run: Run) -> None:
        self.inputs = inputs
        self.graph = inputs.graph
        self.run = run
        self.cached = run.model.frozen and not run.own.needs_pixels
        self.target = inputs.split(run.target, "train")

    def plan(self) -> RunJobs:
        run, pool = self.run, self.target
        held_out = "val" not in pool.dataset.splits
        if held_out:
            kept, scored = pool.parted
            if run.shots_per_group or (run.shots != "all" and run.shots <= len(kept.labelled.samples)):
                pool = kept
        else:
            scored = self.inputs.split(run.target, "val").labelled
        shots = self.inputs.shots(pool, run)
        phases = self.phases(pool, shots)
        judged = phases[-1]
        if held_out and pool is self.target:
            # The model learns from every label, and a twin that never saw the held-out ones is scored.
            judged = self.phases(kept, kept.labelled)[-1]
        tests = {name: self.evaluate(phases[-1], self.test_set(name)) for name in run.test}
        return RunJobs(phases[-1], phases, self.evaluate(judged, scored), tests, self.count(shots), held_out)

    def count(self, shots: Subset) -> int:
        return shots.choice.settings["count"] if shots.choice else len(shots.samples)

    def test_set(self, name: str) -> Subset:
        dataset, target = self.inputs.dataset(name), self.target.dataset
        if list(dataset.classes) != list(target.classes):
            raise UserError(
                f"params.yaml: datasets.{name}.classes: a test set needs the classes of '{target.name}',"
                f" in this order: {', '.join(target.classes)}."
            )
        return self.inputs.split(name, dataset.splits[-1]).labelled

    def images(self, subset: Subset) -> Job:
        if self.cached:
            return self.inputs.maps(subset, self.run.model, self.run.precision)
        return self.inputs.images(subset, self.run.model.short_side)

    def stream(self, role: str, shots: Subset) -> dict[str, Job]:
        run, inputs = self.run, self.inputs
        if role == "unlabelled":
            return {"unlabelled": self.images(self.target)}
        if role == "bridge":
            return {"bridge": self.images(inputs.split(str(run.bridge), "train"))}
        if role == "source":
            source = inputs.split(str(run.source), "train")
            return {
                "source": self.images(source),
                "source_masks": inputs.masks(source.labelled, run.model.short_side),
            }
        parents = {"labelled_masks": inputs.masks(shots, run.model.short_side)}
        parents["labelled"] = self.images(self.target if self.cached else shots)
        views = min(run.augment.views, VIEW_BUDGET // self.count(shots))
        if self.cached and views:
            names = tuple(f".{view}" for view in range(views))
            parents["labelled_views"] = inputs.maps(shots, run.model, run.precision, names)
        return parents

    def phases(self, pool: Subset, shots: Subset) -> list[Job]:
        jobs: list[Job] = []
        for phase in self.run.phases:
            parents = {key: job for role in phase.streams for key, job in self.stream(role, shots).items()}
            settings = self.training(phase)
            if "unlabelled" in phase.streams and pool is not self.target:
                settings["withheld"] = self.target.parted[1].hashes
            if jobs:
                parents["weights"] = jobs[-1]
            if phase.needs_centres:
                parents["centres"] = self.centres(parents, settings.get("withheld", []))
            local = {"checkpoint_every": self.run.train.checkpoint_every, "weights": self.run.model.weights}
            uses = (f"c2a.methods.{phase.objective}",)
            jobs.append(self.graph.add(phase.stage, settings, parents, uses=uses, local=local))
        return jobs

    def training(self, phase: Phase) -> dict[str, Any]:
        run = self.run
        settings = run.model_dump(mode="json", include={"precision", "batch", "optimiser", "seed"}) | {
            "objective": phase.objective,
            "method": phase.settings,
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
            settings["classes"]["source"] = list(self.inputs.dataset(str(run.source)).classes)
        if phase.stage == "train" or phase.streams != ("source",):
            settings["classes"]["target"] = list(self.target.dataset.classes)
        if phase.stage == "train":
            settings["colours"] = list(class_colours(self.target.dataset.classes).values())
            settings["predict"] = run.predict.model_dump()
        return settings

    def centres(self, parents: dict[str, Job], withheld: list[str]) -> Job:
        run = self.run
        settings = {"cells": run.features.cells, "seed": run.seed, "withheld": withheld}
        read = {role: parents[role] for role in ("weights", "unlabelled")}
        features = self.graph.add("features", settings, read)
        return self.graph.add(
            "centres", run.centres.model_dump() | {"seed": run.seed}, {"features": features}
        )

    def evaluate(self, model: Job, scored: Subset) -> Job:
        run = self.run
        parents = {
            "model": model,
            "masks": self.inputs.masks(scored, None),
            "images": self.inputs.images(scored, run.model.short_side),
        }
        if self.cached:
            views = ("", ".flip") if run.predict.flip else ("",)
            parents["maps"] = self.inputs.maps(scored, run.model, run.precision, views)
        return self.graph.add("evaluate", {}, parents)

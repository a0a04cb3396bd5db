"""The jobs of one run: its method's phases, and the scoring of their result."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from c2a.config.phases import Phase, reference
from c2a.config.run import Run
from c2a.config.sections import Augment
from c2a.data.intensity import declared_over
from c2a.errors import UserError
from c2a.pipeline.fingerprints import PlannedDataset
from c2a.pipeline.graph import Job
from c2a.pipeline.packs import PackPlanner, backbone_code
from c2a.pipeline.subsets import Subset, at_most, holdout_split, without_copies
from c2a.report.description import ScoredSet
from c2a.stages.specs import (
    CentresConfig,
    CentresInputs,
    EvaluateConfig,
    EvaluateInputs,
    FeaturesConfig,
    FeaturesInputs,
    TrainConfig,
    TrainInputs,
)

VIEW_BUDGET = 200  # many labels need fewer augmented views, and would make them slow


class Scoring(NamedTuple):
    job: Job | None
    description: ScoredSet


@dataclass(frozen=True)
class RunJobs:
    phases: list[Job]
    scores: Scoring
    tests: dict[str, Scoring]
    shots: int
    held_out: bool

    @property
    def model(self) -> Job:
        return self.phases[-1]

    @property
    def last(self) -> list[Job]:
        return [self.model, *(each.job for each in (self.scores, *self.tests.values()) if each.job)]


def class_difference(first: PlannedDataset, second: PlannedDataset) -> str:
    alone = {
        one.name: [name for name in one.fingerprint.classes if name not in other.fingerprint.classes]
        for one, other in ((first, second), (second, first))
    }
    return "; ".join(f"only '{name}' has {', '.join(classes)}" for name, classes in alone.items() if classes)


def labelled_part(split: Subset) -> Subset:
    if not split.labelled.records:
        where = f"datasets.{split.dataset.name}: no image of `{split.split}` has a mask"
        raise UserError(f"params.yaml: {where}. Label some, or say where the masks are.")
    return split.labelled


def module_of(kind: str | type) -> str:
    return reference(kind).partition(":")[0]


class RunPlanner:
    def __init__(self, packs: PackPlanner, run: Run) -> None:
        self.packs, self.graph, self.run = packs, packs.graph, run
        self.cached = run.model.frozen and not run.method_config.needs_pixels
        self.target = packs.split(run.target, "train")
        self.classes = tuple(self.target.dataset.fingerprint.classes)
        self.streams = {role for phase in run.phases for role in phase.streams}

    def plan(self) -> RunJobs:
        run, target = self.run, self.target
        if run.method_config.one_label_set and run.source:
            self.require_target_classes(run.source, f"the method {run.method} needs one label set")
        if "val" in target.dataset.fingerprint.splits:
            return self.jobs(target, labelled_part(self.packs.split(run.target, "val")))
        if run.shots_file:
            raise UserError(
                f"params.yaml: datasets.{run.target} has no `val`, so some of the images in {run.shots_file}"
                " might be held out. Declare a `val`."
            )
        kept, scored = holdout_split(target)
        needs_all = run.shots == "all" or int(run.shots) > kept.labelled.count
        if "labelled" in self.streams and needs_all and not run.shots_per_group:
            # The saved model learns from every label, and a twin that never saw the held-out ones is scored.
            return self.jobs(target, scored, twin_pool=kept)
        return self.jobs(kept, scored)

    def jobs(self, pool: Subset, scored: Subset, twin_pool: Subset | None = None) -> RunJobs:
        uses_shots = "labelled" in self.streams
        shots = self.packs.shots(pool, self.run) if uses_shots else pool.labelled
        unseen = self.unseen(scored, twin_pool or pool)
        phases = self.phases(
            pool, labelled_part(shots) if uses_shots else shots, None if twin_pool else unseen
        )
        tests = {name: self.score(phases[-1], self.test_set(name), self.target) for name in self.run.test}
        model = self.phases(twin_pool, twin_pool.labelled, unseen)[-1] if twin_pool else phases[-1]
        scores = self.score(model, scored, twin_pool or pool)
        return RunJobs(phases, scores, tests, shots.count if uses_shots else 0, scored.split == "train")

    def require_target_classes(self, name: str, reason: str) -> None:
        if difference := class_difference(self.packs.dataset(name), self.target.dataset):
            raise UserError(f"params.yaml: {reason}, but {difference}. Give both the same `classes`.")

    def test_set(self, name: str) -> Subset:
        self.require_target_classes(name, "a test set needs the target's classes")
        return labelled_part(self.packs.split(name, self.packs.dataset(name).fingerprint.splits[-1]))

    def label_set(self, dataset: PlannedDataset) -> tuple[str, ...]:
        """The same names in another order are the target's label set."""
        classes = tuple(dataset.fingerprint.classes)
        return self.classes if set(classes) == set(self.classes) else classes

    def images(self, subset: Subset) -> Job:
        if self.cached:
            return self.packs.maps(at_most(subset, self.run.embed.images), self.run)
        return self.packs.images(subset, self.run.model.short_side, None)

    def stream(self, role: str, shots: Subset) -> tuple[Job, Subset | None]:
        """The pack of its images or maps, and those of its images whose masks are read."""
        run = self.run
        if role == "labelled" and self.cached:
            count = min(run.augment.views, VIEW_BUDGET // max(shots.count, 1))
            views = ("", *(f".{view}" for view in range(count)))
            return self.packs.maps(shots, run, views, "embed_shots"), shots
        if role == "labelled":
            return self.images(shots), shots
        if role == "source":
            source = labelled_part(self.packs.split(str(run.source), "train"))
            source = at_most(source, run.embed.images) if self.cached else source
            cut = run.method_config.cuts_source
            return self.images(source), at_most(source, shots.count, run.seed) if cut else source
        dataset = {"unlabelled": run.target, "bridge": run.bridge, "unlabelled_source": run.source}[role]
        return self.images(self.packs.split(str(dataset), "train")), None

    def phases(self, pool: Subset, shots: Subset, unseen: Subset | None) -> list[Job]:
        run, packs, jobs, drawn = self.run, self.packs, list[Job](), Counter[str]()
        for phase in run.phases:
            streams = {role: self.stream(role, shots) for role in phase.streams}
            labelled = {
                role: (each, self.label_set(each.dataset)) for role, (_, each) in streams.items() if each
            }
            needs_originals = run.method_config.needs_originals and "labelled" in labelled
            originals = {"labelled": labelled["labelled"]} if needs_originals else {}
            holds_out = "unlabelled" in phase.streams and pool is not self.target
            withheld = holdout_split(self.target)[1].hashes if holds_out else []
            inputs = TrainInputs(
                images={role: job.folder for role, (job, _) in streams.items()},
                masks={
                    role: packs.masks(each, run.model.short_side, order).folder
                    for role, (each, order) in labelled.items()
                },
                original_images={
                    role: packs.images(each, None, None).folder for role, (each, _) in originals.items()
                },
                original_masks={
                    role: packs.masks(each, None, order).folder for role, (each, order) in originals.items()
                },
                weights=jobs[-1].folder if jobs else None,
                centres=self.centres(jobs[-1], streams["unlabelled"][0], withheld).folder
                if phase.needs_centres
                else None,
            )
            config = self.training(phase, {role: drawn[role] for role in phase.streams}, withheld)
            drawn.update(dict.fromkeys(phase.streams, phase.steps))
            uses = (module_of(phase.objective), type(phase.settings).__module__, *backbone_code(run.model))
            sample = unseen if "target" in config.classes else None
            jobs.append(self.graph.add(phase.stage, config, inputs, uses, run, sample=sample))
        return jobs

    def training(self, phase: Phase, streams: dict[str, int], withheld: list[str]) -> TrainConfig:
        run, classes = self.run, {}
        if "source" in phase.streams:
            classes["source"] = list(self.label_set(self.packs.dataset(str(run.source))))
        if phase.stage == "train" or phase.streams != ("source",):
            classes["target"] = list(self.classes)
        # What training does not read takes its default, so that changing it reruns nothing.
        unread = ("views", "scale", "flip") if self.cached else ("views",)
        return TrainConfig(
            objective=reference(phase.objective),
            method=phase.settings,
            streams=streams,
            steps=phase.steps,
            seed=run.seed,
            batch=run.batch,
            precision=run.precision,
            model=self.packs.hashed(run.model),
            optimiser=run.optimiser,
            augment=run.augment.model_copy(update={key: Augment.model_fields[key].default for key in unread}),
            cached=self.cached,
            classes=classes,
            intensity=self.target.dataset.intensity if phase.stage == "train" else None,
            withheld=withheld,
        )

    def centres(self, weights: Job, images: Job, withheld: list[str]) -> Job:
        run = self.run
        config = FeaturesConfig(
            count=run.features.cells, seed=run.seed, cached=self.cached, withheld=withheld
        )
        inputs = FeaturesInputs(weights=weights.folder, images=images.folder)
        features = self.graph.add("features", config, inputs, backbone_code(run.model), run)
        clustering = CentresConfig(centres=run.centres, seed=run.seed)
        return self.graph.add("centres", clustering, CentresInputs(features=features.folder), run=run)

    def unseen(self, labelled: Subset, pool: Subset) -> Subset:
        """`pool` holds the target's images that the model may have learned from."""
        sources = [self.packs.split(str(self.run.source), "train")] if "source" in self.streams else []
        return without_copies(labelled, pool, *sources)

    def score(self, model: Job, labelled: Subset, pool: Subset) -> Scoring:
        scored = self.unseen(labelled, pool)
        job = self.evaluate(model, scored) if scored.records else None
        description = ScoredSet(
            dataset=scored.dataset.name,
            split=scored.label,
            folder=job.folder if job else None,
            copies=labelled.count - scored.count,
        )
        return Scoring(job, description)

    def evaluate(self, model: Job, scored: Subset) -> Job:
        run, packs, diagnostics = self.run, self.packs, self.run.method_config.diagnostics
        intensity = declared_over(scored.dataset.declared, self.target.dataset.intensity)
        views = ("", ".flip") if run.predict.flip else ("",)
        config = EvaluateConfig(
            predict=run.predict,
            colours=self.target.dataset.fingerprint.colours,
            diagnostics=reference(diagnostics) if diagnostics else None,
        )
        inputs = EvaluateInputs(
            model=model.folder,
            images=packs.images(scored, None, intensity).folder,
            masks=packs.masks(scored, None, self.classes).folder,
            maps=packs.maps(scored, run, views, scored_with=intensity).folder if self.cached else None,
        )
        uses = (*([module_of(diagnostics)] if diagnostics else []), *backbone_code(run.model))
        return self.graph.add("evaluate", config, inputs, uses, run)

"""Expands params.yaml into runs, their jobs, and those jobs' folders under results/. It imports no torch."""

from dataclasses import dataclass, field
from typing import Any

from c2a.config.params import GridPoint, read_params
from c2a.config.published import published_scores
from c2a.errors import UserError, likely_fix
from c2a.hashing import Hashes, digest
from c2a.job import PARAMS, RESULTS, file_name
from c2a.pipeline.graph import Graph, Job, lineage
from c2a.pipeline.packs import PackPlanner
from c2a.pipeline.publish import Presentation, Publication
from c2a.pipeline.runs import RunJobs, RunPlanner
from c2a.report.description import PhaseDescription, RunDescription
from c2a.stages.specs import TrainConfig

NAMED_ANYWAY = ("method", "shots", "seed")


@dataclass(eq=False)
class PlannedRun:
    jobs: RunJobs
    description: RunDescription
    presentation: Presentation
    publications: list[Publication] = field(default_factory=list)  # its own, and those of shared ancestors


class Plan:
    def __init__(self, hashes: Hashes, only: str | None = None, lenient: bool = False) -> None:
        """With `only` or `lenient`, another experiment that cannot be planned is noted in `faults`."""
        datasets, points, plugins = read_params(PARAMS)
        self.experiments: dict[str, list[GridPoint]] = {}
        for point in points:
            self.experiments.setdefault(point.experiment, []).append(point)
        if only is not None and only not in self.experiments:
            raise UserError(f"params.yaml has no experiment '{only}'. {likely_fix(only, self.experiments)}")
        self.only, self.graph = only, Graph(plugins)
        self.packs = PackPlanner(self.graph, datasets, hashes)
        self.runs: list[PlannedRun] = []
        self.faults: dict[str, str] = {}
        self.publications: dict[str, Publication] = {}
        self.first_publication: dict[Job, Publication] = {}
        self.taken: set[str] = set()
        for name, own in self.experiments.items():
            # Hashing the datasets of an experiment that has never run could take long.
            if self.wants(name) or (RESULTS / "train" / file_name(name)).is_dir():
                try:
                    self.add_experiment(own)
                except UserError as error:
                    if self.wants(name) and not lenient:
                        raise
                    self.faults[name] = str(error)
        for run in self.runs:
            self.name_ancestors(run)

    def wants(self, experiment: str) -> bool:
        return self.only in (None, experiment)

    def add_experiment(self, points: list[GridPoint]) -> None:
        """Points of the grid that differ only in settings that their method never reads are one run."""
        runs: dict[tuple, tuple[RunJobs, list[GridPoint]]] = {}
        for point in points:
            jobs = RunPlanner(self.packs, point.run).plan()
            same = (point.run.method, jobs.shots and point.run.shots, point.run.predict, *jobs.last)
            runs.setdefault(same, (jobs, []))[1].append(point)
        self.runs += [self.name_run(jobs, same) for jobs, same in runs.values()]

    def publish(self, job: Job, *parts: str, presentation: Presentation | None = None) -> Publication:
        name = "/".join([job.stage.name, *map(file_name, parts)])
        while name.lower() in self.taken:  # some file systems ignore case
            name += f"-{digest([name, job.key_without_code])[:6]}"
        self.taken.add(name.lower())
        self.publications[name] = Publication(name, job, presentation if job.stage.name == "train" else None)
        self.first_publication.setdefault(job, self.publications[name])
        return self.publications[name]

    def name_run(self, jobs: RunJobs, points: list[GridPoint]) -> PlannedRun:
        first, run, experiment = points[0], points[0].run, points[0].experiment
        axes = {
            axis: value
            for axis, value in first.axes.items()
            if axis not in NAMED_ANYWAY and all(point.axes.get(axis) == value for point in points)
        }
        axes |= {"list": run.shots_file.removesuffix(".txt")} if run.shots_file and jobs.shots else {}
        words = [word(axis, value, list(first.axes)) for axis, value in axes.items()]
        shots = jobs.shots if run.shots_per_group or run.shots_file or not jobs.shots else run.shots
        name = "-".join([run.method, f"shots{shots}", f"seed{run.seed}", *words])
        target = self.packs.dataset(run.target).fingerprint
        presentation = Presentation(run.predict, tuple(target.colours))
        own = [self.publish(jobs.model, experiment, name, presentation=presentation)]
        scorings = {name: jobs.scores} | {
            f"{name}-on-{dataset}": each for dataset, each in jobs.tests.items()
        }
        own += [self.publish(each.job, experiment, label) for label, each in scorings.items() if each.job]
        published = (published_scores(point.run, self.packs.declarations) for point in points)
        description = RunDescription(
            experiment=experiment,
            name=name,
            method=run.method,
            shots=jobs.shots,
            seed=run.seed,
            axes=axes,
            target=run.target,
            source=run.source,
            subsets=target.subsets,
            held_out=jobs.held_out,
            model=str(own[0].folder / "model.safetensors"),
            phases=[
                PhaseDescription(folder=job.folder, steps=job.config.steps)
                for job in jobs.phases
                if isinstance(job.config, TrainConfig)
            ],
            scored=jobs.scores.description,
            tests={dataset: each.description for dataset, each in jobs.tests.items()},
            published=next(filter(None, published), {}),
        )
        return PlannedRun(jobs, description, presentation, own)

    def name_ancestors(self, run: PlannedRun) -> None:
        """A job that several runs share is named after the first."""
        experiment, name, phases = run.description.experiment, run.description.name, run.jobs.phases
        of_saved_model = set(lineage([run.jobs.model]))
        for job in lineage(run.jobs.last):
            if job.stage.is_versioned and job not in run.jobs.last:
                if job in self.first_publication:
                    pass
                elif job.subset:
                    self.publish(job, job.subset.dataset.name, job.subset.label)
                elif job in phases and job.stage.name == "train":
                    self.publish(
                        job, experiment, f"{name}-phase{phases.index(job) + 1}", presentation=run.presentation
                    )
                else:
                    label = name if job in of_saved_model else f"{name}-held-out"
                    self.publish(job, experiment, label, presentation=run.presentation)
                run.publications.append(self.first_publication[job])


def word(axis: str, value: Any, axes: list[str]) -> str:
    short = axis.rpartition(".")[2]
    is_ambiguous = sum(other.rpartition(".")[2] == short for other in axes) > 1
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    text = "_".join(map(str, parts))
    return f"{axis if is_ambiguous else short}{'' if text[:1].isdigit() else '_'}{text}"

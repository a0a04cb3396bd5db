"""Expands params.yaml into named jobs. Nothing here imports torch."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from c2a.config.params import Cell, read_params
from c2a.config.published import published_scores
from c2a.errors import UserError, likely_fix
from c2a.hashing import Hashes, digest
from c2a.job import RESULTS, STAMP, STORE, Job, file_name
from c2a.pipeline.graph import Graph
from c2a.pipeline.inputs import Inputs
from c2a.pipeline.runs import RunJobs, RunPlanner
from c2a.source import PACKAGE

NAMED_ANYWAY = ("method", "shots", "seed")
Planned = tuple[RunJobs, list[Cell]]


def plan(hashes: Hashes, only: str | None = None) -> Graph:
    """With `only`, other experiments take part if they are finished already."""
    datasets, cells = read_params(Path("params.yaml"))
    experiments: dict[str, list[Cell]] = {}
    for cell in cells:
        experiments.setdefault(cell.experiment, []).append(cell)
    if only is not None and only not in experiments:
        raise UserError(f"params.yaml has no experiment '{only}'. {likely_fix(only, experiments)}")
    inputs, runs = Inputs(Graph(), datasets, hashes), []
    for name, own in experiments.items():
        runs += plan_runs(inputs, own) if only in (None, name) else finished_runs(inputs, own)
    graph, rows = inputs.graph, [describe(inputs, jobs, same) for jobs, same in runs]
    read = [job for jobs, _ in runs for job in (*jobs.phases, jobs.scores, *jobs.tests.values())]
    parents: dict[str, Job] = {job.id: job for job in read}
    page = digest((PACKAGE / "report/page.html").read_text("utf-8"))
    graph.name(graph.add("report", {"runs": rows, "page": page}, parents))
    return graph


def plan_runs(inputs: Inputs, cells: list[Cell]) -> list[Planned]:
    """Cells that differ only in settings that their method never reads are one run."""
    runs: dict[tuple, Planned] = {}
    for cell in cells:
        jobs = RunPlanner(inputs, cell.run).plan()
        ids = [job.id for job in (jobs.model, jobs.scores, *jobs.tests.values())]
        runs.setdefault((cell.run.method, jobs.shots and cell.run.shots, *ids), (jobs, []))[1].append(cell)
    return list(runs.values())


def finished_runs(inputs: Inputs, cells: list[Cell]) -> list[Planned]:
    if (RESULTS / "evaluate" / file_name(cells[0].experiment)).is_dir():
        with suppress(UserError):  # its datasets need not be here
            runs = plan_runs(inputs, cells)
            last = [job for jobs, _ in runs for job in (jobs.model, jobs.scores, *jobs.tests.values())]
            if all((STORE / job.id / STAMP).exists() for job in last):
                return runs
    return []


def describe(inputs: Inputs, jobs: RunJobs, cells: list[Cell]) -> dict[str, Any]:
    """Name a run's jobs, and say what the report needs to know of it."""
    graph, first, run = inputs.graph, cells[0], cells[0].run
    axes = {
        axis: value
        for axis, value in first.axes.items()
        if axis not in NAMED_ANYWAY and all(cell.axes[axis] == value for cell in cells)
    }
    words = [word(axis, value, list(first.axes)) for axis, value in axes.items()]
    shots = jobs.shots if run.shots_per_group or not jobs.shots else run.shots
    name = "-".join([run.method, f"shots{shots}", f"seed{run.seed}", *words])
    graph.name(jobs.model, first.experiment, name)
    graph.name(graph.jobs[jobs.scores.parents["model"]], first.experiment, f"{name}-held-out")
    graph.name(jobs.scores, first.experiment, name)
    for dataset, job in jobs.tests.items():
        graph.name(job, first.experiment, f"{name}-on-{dataset}")
    published = (published_scores(cell.run, inputs.declarations) for cell in cells)
    return {
        "experiment": first.experiment,
        "name": name,
        "method": run.method,
        "shots": jobs.shots,
        "seed": run.seed,
        "axes": axes,
        "datasets": {"target": run.target, "source": run.source},
        "subsets": inputs.dataset(run.target).subsets,
        **jobs.scoring,
        "model": f"results/{graph.names[jobs.model.id]}/model.safetensors",
        "phases": [(job.id, job.settings["steps"]) for job in jobs.phases],
        "scores": jobs.scores.id,
        "tests": {dataset: job.id for dataset, job in jobs.tests.items()},
        "published": next(filter(None, published), {}),
    }


def word(axis: str, value: Any, axes: list[str]) -> str:
    short = axis.rpartition(".")[2]
    is_ambiguous = sum(other.rpartition(".")[2] == short for other in axes) > 1
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    text = "_".join(map(str, parts))
    return f"{axis if is_ambiguous else short}{'' if text[:1].isdigit() else '_'}{text}"

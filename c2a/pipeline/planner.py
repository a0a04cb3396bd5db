"""Expands params.yaml into named jobs. Nothing here imports torch."""

from pathlib import Path
from typing import Any

from c2a.config.params import Cell, read_params
from c2a.hashing import Hashes, digest
from c2a.job import Job
from c2a.pipeline.graph import Graph
from c2a.pipeline.inputs import Inputs
from c2a.pipeline.runs import RunJobs, RunPlanner
from c2a.source import PACKAGE

NAMED_ANYWAY = ("method", "shots", "seed")


def plan(hashes: Hashes) -> Graph:
    datasets, cells = read_params(Path("params.yaml"))
    graph = Graph()
    inputs = Inputs(graph, datasets, hashes)
    # Cells that differ only in settings that their method never reads are one run.
    groups: dict[tuple, tuple[RunJobs, list[Cell]]] = {}
    for cell in cells:
        jobs = RunPlanner(inputs, cell.run).plan()
        identity = (cell.experiment, cell.run.method, cell.run.shots, jobs.model.id, jobs.scores.id)
        groups.setdefault((*identity, *(job.id for job in jobs.tests.values())), (jobs, []))[1].append(cell)
    rows = [describe(graph, jobs, same) for jobs, same in groups.values()]
    read = [job for jobs, _ in groups.values() for job in (*jobs.phases, jobs.scores, *jobs.tests.values())]
    parents: dict[str, Job] = {job.id: job for job in read}
    page = digest((PACKAGE / "report/page.html").read_text("utf-8"))
    graph.name(graph.add("report", {"runs": rows, "page": page}, parents))
    return graph


def describe(graph: Graph, jobs: RunJobs, cells: list[Cell]) -> dict[str, Any]:
    """Name a run's jobs, and say what the report needs to know of it."""
    first, run = cells[0], cells[0].run
    axes = {
        axis: value
        for axis, value in first.axes.items()
        if axis not in NAMED_ANYWAY and all(cell.axes[axis] == value for cell in cells)
    }
    words = [word(axis, value, list(first.axes)) for axis, value in axes.items()]
    shots = jobs.shots if run.shots_per_group else run.shots
    name = "-".join([run.method, f"shots{shots}", f"seed{run.seed}", *words])
    graph.name(jobs.model, first.experiment, name)
    graph.name(graph.jobs[jobs.scores.parents["model"]], first.experiment, f"{name}-held-out")
    graph.name(jobs.scores, first.experiment, name)
    for dataset, job in jobs.tests.items():
        graph.name(job, first.experiment, f"{name}-on-{dataset}")
    return {
        "experiment": first.experiment,
        "name": name,
        "method": run.method,
        "shots": jobs.shots,
        "seed": run.seed,
        "axes": axes,
        "target": run.target,
        "held_out": jobs.held_out,
        "model": f"results/{graph.names[jobs.model.id]}/model.safetensors",
        "phases": [(job.id, job.settings["steps"]) for job in jobs.phases],
        "scores": jobs.scores.id,
        "tests": {dataset: job.id for dataset, job in jobs.tests.items()},
    }


def word(axis: str, value: Any, axes: list[str]) -> str:
    short = axis.rpartition(".")[2]
    is_ambiguous = sum(other.rpartition(".")[2] == short for other in axes) > 1
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    text = "_".join(map(str, parts))
    return f"{axis if is_ambiguous else short}{'' if text[:1].isdigit() else '_'}{text}"

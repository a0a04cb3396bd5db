"""Reads what the stamps of version 0.1 say."""

from c2a.job import STORE
from c2a.report.description import PhaseDescription, RunDescription, ScoredSet
from c2a.stamps import Stamp

UNCHANGED = (
    "experiment",
    "name",
    "method",
    "shots",
    "seed",
    "axes",
    "subsets",
    "held_out",
    "model",
    "published",
)


def legacy_runs(report: Stamp) -> list[RunDescription]:
    return [
        RunDescription(
            **{key: run[key] for key in UNCHANGED},
            **run["datasets"],
            phases=[PhaseDescription(folder=STORE / job, steps=steps) for job, steps in run["phases"]],
            scored=ScoredSet(
                dataset=run["datasets"]["target"],
                split="held-out" if run["held_out"] else "val",
                folder=STORE / run["scores"],
                copies=run["copies"],
            ),
            tests={
                name: ScoredSet(dataset=name, split="val", folder=STORE / job)
                for name, job in run["tests"].items()
            },
        )
        for run in (report.model_extra or {})["settings"]["runs"]
    ]

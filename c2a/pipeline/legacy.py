"""Reads what the stamps of version 0.1 say."""

import json
from functools import cache
from typing import Any

from c2a.config.datasets import DRAWN
from c2a.job import STORE
from c2a.pipeline.graph import Job
from c2a.report.description import PhaseDescription, RunDescription, ScoredSet
from c2a.stages.specs import FeaturesConfig, PackMasksConfig, TrainConfig
from c2a.stamps import Stamp, read_stamp

KEEPABLE = ("pretrain", "features", "centres", "train")  # the others are quick to run again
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


@cache
def legacy_settings(job: Job) -> dict[str, Any] | None:
    """What version 0.1 would have recorded of the job, or nothing if it could not have run it."""
    config, dump = job.config, job.config.model_dump(mode="json")
    if any(dump.get("intensity") or ()):
        return None
    if isinstance(config, PackMasksConfig):
        reader = job.subset and job.subset.dataset.reader
        if not reader or reader.declared.format in DRAWN:  # their shapes are drawn differently now
            return None
        mapping = {"classes": list(reader.classes.values()), "ignore": sorted(reader.ignore, key=str)}
        return {key: dump[key] for key in ("masks", "positions", "short_side")} | json.loads(
            json.dumps(mapping)
        )
    if isinstance(config, TrainConfig):
        objective = config.objective.removeprefix("c2a.methods.").removesuffix(":Objective").replace(":", ".")
        return dump | {
            "objective": objective,
            "method": dump["method"][1],
            "drawn": config.streams,
            "streams": list(config.streams),
        }
    if isinstance(config, FeaturesConfig):
        return dump | {"cells": config.count}
    return dump | dump.get("centres", {})


def legacy_role(role: str, job: Job) -> str:
    kind, _, stream = role.partition(".")
    if isinstance(job.config, FeaturesConfig) and role == "images":
        return "unlabelled"
    return {"images": stream or role, "masks": f"{stream}_masks"}.get(kind, role)


def agrees(recorded: Any, planned: Any) -> bool:
    """A setting that only one version has counts as a change of code."""
    if isinstance(recorded, dict) and isinstance(planned, dict):
        return all(agrees(recorded[key], planned[key]) for key in recorded.keys() & planned.keys())
    return recorded == planned


@cache
def legacy_record(legacy_id: str) -> dict[str, Any]:
    stamp = read_stamp(STORE / legacy_id)
    return (stamp.model_extra or {}) if stamp else {}


@cache
def is_same_job(job: Job, legacy_id: str) -> bool:
    """Whether a job of version 0.1 had this one's settings and data. It takes the stamps of its packs."""
    recorded, planned = legacy_record(legacy_id), legacy_settings(job)
    if (
        not planned
        or "settings" not in recorded
        or not agrees({"withheld": []} | recorded["settings"], planned)
    ):
        return False
    parents = {legacy_role(role, job): parent for role, parent in job.parents.items()}
    return parents.keys() == recorded["parents"].keys() and all(
        is_same_job(parent, recorded["parents"][role]) for role, parent in parents.items()
    )

"""A job as the planner describes it and as a stage receives it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from c2a.errors import UserError
from c2a.hashing import digest

RESULTS = Path("results")
STATE = Path(".c2a")
STORE = STATE / "store"
SUGGESTED = STATE / "suggest"  # maps that `c2a suggest` made
WORK = STATE / "work"
PLAN = STATE / "plan"  # a file for each job that may run, under its id
NAMES = PLAN / "names.json"
STAMP = "stamp.json"


@dataclass(frozen=True)
class Job:
    stage: str
    key: str
    modules: list[str]  # the first has the `run` function; the others are chosen by the settings
    code: str
    settings: dict[str, Any]
    parents: dict[str, str]  # role: "<stage>/<key>"
    local: dict[str, Any]  # paths and the like, which cannot change the result and are not hashed

    @property
    def id(self) -> str:
        return f"{self.stage}/{self.key}"

    @property
    def processes(self) -> int:
        return self.local.get("processes", 1)

    @property
    def nodes(self) -> int:
        return self.local.get("nodes", 1)

    def parent(self, role: str) -> Path:
        return STORE / self.parents[role]


def frozen_job(job_id: str) -> Job:
    """Jobs read the plan in place of params.yaml, which may be edited while they wait."""
    try:
        return Job(**json.loads((PLAN / job_id).read_text()))
    except FileNotFoundError:
        raise UserError("a newer snakemake run has replaced this job's plan. Run snakemake again.") from None


def file_name(text: str) -> str:
    """A user's name for something, as a folder under results/. Different names stay different."""
    safe = re.sub(r"[^\w.+-]|^\.|\.$|^$", "_", text)
    return safe if safe == text and len(safe.encode()) <= 200 else f"{safe[:40]}-{digest(text)[:6]}"

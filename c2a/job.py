"""A job as the planner describes it and as a stage receives it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

STATE = Path(".c2a")
STORE = STATE / "store"
PLAN = STATE / "plan.json"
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

    def parent(self, role: str) -> Path:
        return STORE / self.parents[role]

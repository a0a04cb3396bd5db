"""What the planner tells the report of each run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict


class Described(BaseModel):
    model_config = ConfigDict(frozen=True)


class PhaseDescription(Described):
    folder: Path
    steps: int


class ScoredSet(Described):
    dataset: str
    split: str
    folder: Path | None  # of the `evaluate` job; there is none if every image is a copy
    copies: int = 0  # images that are left out as copies of training images

    @property
    def why_unscored(self) -> str:
        return f"every image of {self.dataset}'s {self.split} is a copy of a training image"


class RunDescription(Described):
    experiment: str
    name: str
    method: str
    shots: int
    seed: int
    axes: dict[str, Any]  # the grid's other values for this run
    target: str
    source: str | None
    subsets: dict[str, list[str]]  # further sets of classes over which papers average
    held_out: bool  # the target has no `val`
    model: str
    phases: list[PhaseDescription]
    scored: ScoredSet
    tests: dict[str, ScoredSet]
    published: dict[str, Any]  # the paper's scores for this protocol
    kept: bool = False  # `c2a keep` counted one of its jobs as current, though other code ran it
    outdated: bool = False  # carried over from the last report, while only another experiment was run

    @property
    def folders(self) -> list[Path]:
        scores = (each.folder for each in (self.scored, *self.tests.values()))
        return [*(phase.folder for phase in self.phases), *filter(None, scores)]

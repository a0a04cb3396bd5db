"""A job as its process reads it. Jobs never read params.yaml, which may be edited while they wait."""

import json
from typing import Any

from c2a.errors import UserError
from c2a.hashing import write_json
from c2a.job import STATE
from c2a.stages.specs import Frozen, Runtime

PLAN = STATE / "plan"


class FrozenJob(Frozen):
    stage: str
    key: str
    key_without_code: str
    modules: tuple[str, ...]
    plugins: tuple[str, ...]
    code: str
    # The stage's own types are restored from these two once the plugins are loaded.
    config: dict[str, Any]
    inputs: dict[str, Any]
    runtime: Runtime
    reason: str
    replaces: bool  # the store has a folder under this key already
    provenance: dict[str, Any] | None

    @property
    def id(self) -> str:
        return f"{self.stage}/{self.key}"

    def write(self) -> None:
        # Pydantic's JSON has no spelling for a file name that is not UTF-8.
        fields = self.model_dump()
        if self.runtime.files:
            fields["runtime"]["files"]["declared"] = self.runtime.files.declared.model_dump(mode="json")
        write_json(PLAN / self.id, fields)


def frozen_job(job_id: str) -> FrozenJob:
    try:
        return FrozenJob.model_validate(json.loads((PLAN / job_id).read_text()))
    except FileNotFoundError:
        raise UserError("a newer snakemake run has replaced this job's plan. Run snakemake again.") from None

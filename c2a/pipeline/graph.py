"""The jobs of a plan, each under a key that hashes its settings, parents and code."""

from typing import Any

from c2a.hashing import digest
from c2a.job import Job, file_name
from c2a.pipeline.table import STAGES
from c2a.source import code_digest


class Graph:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.names: dict[str, str] = {}  # job id: its folder under results/
        self.taken: set[str] = set()

    def add(
        self,
        stage: str,
        settings: dict[str, Any],
        parents: dict[str, Job] | None = None,
        *,
        module: str | None = None,
        uses: tuple[str, ...] = (),
        local: dict[str, Any] | None = None,
    ) -> Job:
        modules = [f"c2a.stages.{module or STAGES[stage].module}", *uses]
        code = code_digest(*modules)
        ids = {role: parent.id for role, parent in (parents or {}).items()}
        job = Job(stage, digest([stage, settings, ids, code]), modules, code, settings, ids, local or {})
        return self.jobs.setdefault(job.id, job)

    def name(self, job: Job, *parts: str) -> None:
        """Name a job, and those of its ancestors that have no name yet."""
        if job.id in self.names:
            return
        if job.stage == "prepare":  # packs have no name, but one may follow from an `embed` job
            self.name_parents(job, *parts)
            return
        own = job.local.get("name", parts)
        name = "/".join([job.stage, *map(file_name, own)])
        if name.lower() in self.taken:
            name += f"-{job.key[:6]}"
        self.taken.add(name.lower())
        self.names[job.id] = name
        self.name_parents(job, *parts)

    def name_parents(self, job: Job, *parts: str) -> None:
        for parent in job.parents.values():
            self.name(self.jobs[parent], *parts)

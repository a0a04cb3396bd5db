"""The jobs of a plan, each under a key that hashes its config, its parents' keys and its code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from c2a.config.run import Run
from c2a.hashing import digest
from c2a.job import STORE, job_id
from c2a.source import code_files, imported
from c2a.stages.specs import STAGES, Config, Inputs, Runtime, Stage

if TYPE_CHECKING:
    from c2a.pipeline.subsets import Subset


@dataclass(frozen=True, eq=False)
class Code:
    modules: tuple[str, ...]  # the stage's, and those that its config names
    plugins: tuple[str, ...]

    @cached_property
    def files(self) -> dict[str, str]:
        return code_files(self.modules, self.plugins)

    @cached_property
    def digest(self) -> str:
        return digest(self.files)


@dataclass(frozen=True, eq=False)
class Job:
    stage: Stage
    key: str
    key_without_code: str  # of this job and of its ancestors; `c2a keep` matches jobs by it
    config: Config
    inputs: Inputs
    code: Code
    parents: dict[str, "Job"]  # by role
    run: Run | None  # the first that needs it
    subset: "Subset | None"  # what a pack is made from
    sample: "Subset | None"  # the scored images, of which a few show how training goes

    @cached_property
    def id(self) -> str:
        return f"{self.stage.name}/{self.key}"

    @cached_property
    def folder(self) -> Path:
        return STORE / self.id

    @property
    def runtime(self) -> Runtime:
        if not self.run:
            return Runtime()
        spread = self.run.train.model_dump(exclude={"steps"}) if self.stage.module == "train" else {}
        return Runtime(weights=self.run.model.weights, **spread)


def lineage(jobs: Iterable[Job]) -> Iterator[Job]:
    """The jobs and all their ancestors, each once."""
    seen, pending = set[Job](), list(jobs)[::-1]
    while pending:
        if (job := pending.pop()) not in seen:
            seen.add(job)
            yield job
            pending += job.parents.values()


class Graph:
    def __init__(self, plugins: list[str]) -> None:
        self.jobs: dict[str, Job] = {}  # a job comes after its parents
        self.plugins = {path: imported((Path(path).stem,), (path,)).keys() for path in plugins}
        self.code = cache(self.find_code)

    def find_code(self, stage: Stage, uses: tuple[str, ...]) -> Code:
        plugins = tuple(path for path, modules in self.plugins.items() if modules & set(uses))
        return Code(
            (f"c2a.stages.{stage.module}", *(each for each in uses if each.startswith("c2a."))), plugins
        )

    def add(
        self,
        name: str,
        config: Config,
        inputs: Inputs,
        uses: tuple[str, ...] = (),
        run: Run | None = None,
        subset: "Subset | None" = None,
        sample: "Subset | None" = None,
    ) -> Job:
        """`uses` are the modules that the config names: of a method, a dataset's format or a backbone."""
        stage, ids = STAGES[name], {role: job_id(folder) for role, folder in inputs.by_role()}
        assert type(config) is stage.config and type(inputs) is stage.inputs
        makers = inputs.makers()
        assert all(each.partition("/")[0] in makers[role.partition(".")[0]] for role, each in ids.items())
        # Only a report that carries earlier runs over reads jobs that are not planned.
        parents = {role: self.jobs[each] for role, each in ids.items() if each in self.jobs}
        code, settings = self.code(stage, uses), digest([name, config.model_dump(mode="json")])
        key = digest([settings, ids, code.digest])
        without_code = digest([settings, {role: parent.key_without_code for role, parent in parents.items()}])
        job = Job(stage, key, without_code, config, inputs, code, parents, run, subset, sample)
        return self.jobs.setdefault(job.id, job)

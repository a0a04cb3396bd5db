"""What the Snakemake rules need to know.

The planner decides what has to run, and tells Snakemake by files. A job's output is an empty flag that exists
if the job is done, so Snakemake never deletes a result. A folder of results/ that is out of date gets a fresh
file as a further input. Nothing rests on `onstart` or `onsuccess`, which a user's Snakefile would replace.
"""

import gc
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NoReturn

from snakemake_interface_common.exceptions import WorkflowError

from c2a.errors import UserError, plain_errors
from c2a.gpus import jobs_per_gpu, too_few_gpus
from c2a.hashing import Hashes
from c2a.job import HASHES, RESULTS, STAMP, STATE, STORE
from c2a.pipeline import finish
from c2a.pipeline.frozen import PLAN, FrozenJob, frozen_job
from c2a.pipeline.graph import Job
from c2a.pipeline.job_files import with_files
from c2a.pipeline.launch import Launcher
from c2a.pipeline.locks import lock
from c2a.pipeline.planner import Plan
from c2a.pipeline.profiles import restore_profile
from c2a.pipeline.provenance import local_ancestors, provenance
from c2a.pipeline.publish import HEADLINES, Publication, draft_of
from c2a.pipeline.runner import memory_remedy
from c2a.pipeline.state import NO_RESULT, State, in_brief
from c2a.pipeline.store import Store
from c2a.pipeline.weights import fetch_weights
from c2a.stages.specs import STAGES, Runtime

FLAGS = STATE / "done"
OUTDATED = STATE / "outdated"
LONG_AGO = (1, 1)  # all flags have one time, so that none is newer than another or than a result
MOST_THREADS = 16  # one process gains little from more, and other jobs can use the rest


def stop(message: str) -> NoReturn:
    sys.tracebacklimit = 0  # or Snakemake lists the frames that led here
    raise WorkflowError(message) from None


@contextmanager
def failing_the_rule() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        stop(str(error))


def unprotect(path: Path) -> None:
    """Snakemake refuses an output that is read-only, as links are."""
    if path.is_file() and not os.access(path, os.W_OK):
        shutil.copy2(path, draft_of(path))
        draft_of(path).chmod(0o644)
        draft_of(path).replace(path)


class Pipeline:
    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.hashes, self.began = Hashes(HASHES), time.time()
        self.lock: IO[str] | None = None
        with plain_errors():
            self.launcher = Launcher(jobs_per_gpu(workflow.config.get("jobs_per_gpu", 1)))
        self.met: set[Job] = set()
        self.named_files: set[Path] = set()  # by a user's rule, or on the command line
        self.reported_before = finish.reported_experiments()
        if workflow.is_main_process:
            restore_profile(workflow)
            self.launcher.watch_for_interrupts()
            with plain_errors():
                self.plan  # noqa: B018 (a wrong params.yaml fails here, before any rule is read)

    @cached_property
    def plan(self) -> Plan:
        experiment = self.workflow.config.get("experiment")
        gc.disable()  # planning makes several objects for each image, and no garbage
        try:
            return Plan(self.hashes, None if experiment is None else str(experiment))
        finally:
            gc.freeze()
            gc.enable()
            self.hashes.save()

    @property
    def only_describes(self) -> bool:
        """As `--dag` and `--summary` do. Otherwise finished jobs stay out of the graph, which is quicker."""
        return self.workflow.executor_plugin is None

    @property
    def executes(self) -> bool:
        return not (self.only_describes or self.workflow.dryrun)

    @cached_property
    def state(self) -> State:
        """Snakemake has parsed its options only once it asks for a rule's inputs."""
        if not self.workflow.is_main_process:
            return State(self.plan, Store(self.hashes))
        with plain_errors():
            with suppress(*() if self.executes else (UserError,)):
                self.lock = lock("project")
            state = State(self.plan, Store(self.hashes), self.forcing())
            if self.executes:
                state.store.adopt()
                shutil.rmtree(PLAN, ignore_errors=True)
            if self.lock:
                self.set_flags(state)
                if not self.executes:
                    self.lock.close()
            self.hashes.save()
        self.tell_of_absent_datasets(state)
        return state

    def forcing(self) -> Callable[[Job], bool]:
        """Whether `-F`, `-R` or `-f` names a job. Its packs may be missing, so the planner must know."""
        options = self.workflow.dag_settings
        named = {
            os.path.relpath(each)
            for each in (*options.forcerun, *(options.targets if options.forcetargets else ()))
        }
        named |= {"pack_images", "pack_masks"} if "prepare" in named else set()
        folders = {self.folder_of(each) for each in named}
        jobs = {self.plan.publications[name].job for name in folders if name in self.plan.publications}
        named |= {"report"} & folders
        return lambda job: options.forceall or job.stage.name in named or job in jobs

    def folder_of(self, path: str) -> str | None:
        """The name of the publication that a file under results/ belongs to."""
        parts = Path(path).parts
        if len(parts) < 2 or parts[0] != RESULTS.name:
            return None
        return "report" if parts[1] in ("report", *HEADLINES) else "/".join(parts[1:4])

    def flag(self, job: Job, state: State | None = None) -> str:
        return f"{FLAGS}/{(state or self.state).title(job)}/{job.key}"

    def set_flags(self, state: State) -> None:
        wanted = {self.flag(job, state) for job in state.done}
        present = {f"{parent}/{name}" for parent, _, names in os.walk(FLAGS) for name in names}
        for path in present - wanted:
            os.unlink(path)
        for path in wanted - present:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            Path(path).touch()
        for path in wanted:
            os.utime(path, LONG_AGO)
        if state.outdated:
            OUTDATED.write_text(str(time.time_ns()))  # Snakemake compares small inputs by their content too

    def tell_of_absent_datasets(self, state: State) -> None:
        for dataset in dict.fromkeys(
            job.subset.dataset for job in state.plan.graph.jobs.values() if job.subset and job in state.wanted
        ):
            if dataset.instructions and not self.executes:
                print(
                    f"{dataset.absence}\nUntil then, made-up images stand in for it in this plan.\n",
                    file=sys.stderr,
                )
            elif not dataset.reader and not dataset.instructions:
                print(
                    dataset.stand_in_note,
                    file=sys.stderr,
                )

    def parents(self, stage: str, wildcards: Any) -> list[str]:
        if not self.workflow.is_main_process:
            return []
        state = self.state
        job = state.plan.graph.jobs[f"{stage}/{wildcards.key}"]
        parents = self.wanted_parents(job)
        if job in state.done:  # a pack that is made again must not rerun the jobs that have read it
            parents = [each for each in parents if each in state.done and self.only_describes]
        with plain_errors():
            self.meet(job)
        return sorted(set(map(self.flag, parents)))

    def wanted_parents(self, job: Job) -> list[Job]:
        state = self.state
        return [each for each in job.parents.values() if job is not state.report.job or each in state.wanted]

    def meet(self, job: Job) -> None:
        """Parents come first, so that a missing dataset is named before any weights are downloaded."""
        if job not in self.state.done and job not in self.met:
            self.met.add(job)
            for parent in self.wanted_parents(job):
                self.meet(parent)
            self.prepare(job)

    def prepare(self, job: Job) -> None:
        """For a job that is going to run. Only now do its datasets have to be here."""
        title, reason = self.state.title(job), in_brief(self.state.reasons(job))
        if not self.executes:
            if self.workflow.dryrun and job.stage.is_versioned and reason != NO_RESULT:
                print(f"{title} will run: {reason}.", file=sys.stderr)
            return
        fetch_weights(job)
        gpus, processes = len(self.launcher.gpus), job.runtime.processes // job.runtime.nodes
        if self.workflow.local_exec and 0 < gpus < processes:
            raise too_few_gpus(processes, gpus)
        FrozenJob(
            stage=job.stage.name,
            key=job.key,
            key_without_code=job.key_without_code,
            modules=job.code.modules,
            plugins=job.code.plugins,
            code=job.code.digest,
            config=job.config.model_dump(mode="json"),
            inputs=job.inputs.model_dump(mode="json"),
            runtime=with_files(job).model_copy(update={"title": title}),
            reason=reason,
            replaces=(job.folder / STAMP).exists(),
            provenance=provenance(job).model_dump() if job.stage.is_versioned else None,
        ).write()

    def runtime(self, stage: str, wildcards: Any) -> Runtime:
        job_id = f"{stage}/{wildcards.key}"
        return (
            self.plan.graph.jobs[job_id].runtime
            if self.workflow.is_main_process
            else frozen_job(job_id).runtime
        )

    def nodes(self, stage: str, wildcards: Any) -> int:
        return self.runtime(stage, wildcards).nodes

    def if_on_several_nodes(self, stage: str, value: object, wildcards: Any) -> object:
        """A resource that only such jobs have: `value`, or if that is None the number of nodes."""
        nodes = self.nodes(stage, wildcards)
        return None if nodes == 1 else nodes if value is None else value

    def gpus(self, stage: str, wildcards: Any) -> int:
        """Of one node. A profile's `gpus: true` says that nodes have some, though this machine may not."""
        wants, runtime = stage == "centres" or STAGES[stage].uses_torch, self.runtime(stage, wildcards)
        said = str(self.workflow.config.get("gpus")).lower()
        has = said == "true" or (self.launcher.gpus and (said != "false" or self.workflow.local_exec))
        return runtime.processes // runtime.nodes if wants and has else 0

    def gpus_in_all(self, stage: str, wildcards: Any) -> int:
        """Slurm may spread these unevenly, so a job on several nodes asks with `gres`, which is per node."""
        return self.gpus(stage, wildcards) if self.nodes(stage, wildcards) == 1 else 0

    def gres(self, stage: str, wildcards: Any) -> object:
        gpus = self.gpus(stage, wildcards)
        return self.if_on_several_nodes(stage, f"gpu:{gpus}", wildcards) if gpus else None

    def threads(self, stage: str, wildcards: Any) -> int:
        cores, runtime = self.workflow.resource_settings.cores, self.runtime(stage, wildcards)
        share = MOST_THREADS if not isinstance(cores, int) else cores // self.launcher.jobs_at_once
        return max(min(share, MOST_THREADS), 1) * runtime.processes // runtime.nodes

    def execute(self, stage: str, wildcards: Any, threads: int, flag: str, log_file: str) -> None:
        job_id = f"{stage}/{wildcards.key}"
        if not (PLAN / job_id).exists() and (STORE / job_id / STAMP).exists():
            Path(flag).touch()  # it is done, and only a profile with other rerun-triggers asks for it
            return
        with failing_the_rule():
            job = frozen_job(job_id)
        code = self.launcher.run(job, threads, self.gpus(stage, wildcards), log_file)
        if code == -signal.SIGKILL:
            stop(f"The job was killed. If memory ran out: {memory_remedy(stage)}")
        if code:
            stop(f"The job stopped. The cause is above, and in {log_file}.")
        Path(flag).touch()

    @property
    def folder_pattern(self) -> str:
        return (
            "|".join(map(re.escape, [*self.plan.publications, "report"]))
            if self.workflow.is_main_process
            else ".+"
        )

    @property
    def file_pattern(self) -> str:
        """Only the files that jobs write, so that a user's rule can have its output beside them."""
        if not self.workflow.is_main_process:
            return ".+(?<!stamp\\.json)"
        folders = {
            name: ["report"] if name == "report" else []
            for name, stage in STAGES.items()
            if stage.is_versioned
        }
        for name, publication in self.plan.publications.items():
            folders[publication.job.stage.name].append(re.escape(name))
        patterns = [
            rf"(?:{'|'.join(names)})/(?:provenance\.json|{STAGES[stage].files})"
            for stage, names in folders.items()
            if names
        ]
        return "|".join([*patterns, *map(re.escape, HEADLINES)])

    def publication(self, name: str | None) -> Publication:
        return self.state.report if name == "report" else self.plan.publications[str(name)]

    def sources(self, wildcards: Any) -> list[str]:
        """The inputs from which a folder of results/ is published."""
        if not self.workflow.is_main_process:
            return []
        state, publication = self.state, self.publication(wildcards.folder)
        # metrics.json names the models, so whoever reads it must find them.
        inputs = [self.flag(publication.job), *(self.stamps() if publication is state.report else [])]
        stamp = publication.folder / STAMP
        with plain_errors():
            state.refuse_users_folder(publication)
        if publication in state.outdated and OUTDATED.exists():
            inputs.append(str(OUTDATED))
        # A time in the future would hide the change, or make Snakemake report a skewed clock.
        if stamp.exists() and stamp.stat().st_mtime >= self.began:
            os.utime(stamp, LONG_AGO)
        unprotect(stamp)
        return inputs

    def stamps(self, *stages: str) -> list[str]:
        """Those that are out of date, of the given stages or else of all before the report."""
        state = self.state
        wanted = (
            [each for each in (*state.publications, state.report) if each.job.stage.name in stages]
            if stages
            else state.publications
        )
        return [str(each.folder / STAMP) for each in wanted if each in state.outdated or self.only_describes]

    def stamp_of(self, wildcards: Any) -> str:
        path = RESULTS / wildcards.file
        self.named_files.add(path)
        unprotect(path)
        return f"{RESULTS}/{self.folder_of(str(path))}/{STAMP}"

    def packs(self) -> list[str]:
        """Those that unfinished jobs read."""
        state = self.state
        waiting = (job for job in state.wanted if job not in state.done and job.stage.is_versioned)
        packs = {each for job in waiting for _, each in local_ancestors(job) if not each.stage.is_versioned}
        return sorted(map(self.flag, packs))

    def publish(self, name: str) -> None:
        with failing_the_rule():
            (publication := self.publication(name)).publish()
            for path in self.named_files:
                if path.is_relative_to(publication.folder):
                    unprotect(path)
            if publication is self.state.report:
                finish.record_plan(self.state)

    def finish(self, target: str) -> None:
        with failing_the_rule():
            if target == "all":
                finish.finish(self.state, self.reported_before)
            elif target == "plan":
                finish.record_plan(self.state)
            else:
                finish.clear_out(self.state, target)

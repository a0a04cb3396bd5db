"""What the Snakemake rules need to know."""

import shutil
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from snakemake_interface_common.exceptions import WorkflowError

from c2a.errors import UserError, plain_errors
from c2a.hashing import Hashes, write_json
from c2a.job import NAMES, PLAN, STAMP, STATE, STORE, Job, frozen_job
from c2a.pipeline import view
from c2a.pipeline.launch import WITHOUT_TORCH, Launcher
from c2a.pipeline.planner import plan
from c2a.pipeline.runner import memory_remedy
from c2a.pipeline.store import lock, stamp_path, verified

MOST_THREADS = 16  # one process gains little from more, and other jobs can use the rest


def stop(message: str) -> NoReturn:
    sys.tracebacklimit = 0  # or Snakemake lists the frames that led here
    raise WorkflowError(message) from None


class Pipeline:
    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.hashes = Hashes(STATE / "hashes.json")
        self.launcher = Launcher()
        self.jobs: dict[str, Job] = {}
        self.names: dict[str, str] = {}
        self.finished: set[str] = set()
        if workflow.is_main_process:
            with plain_errors():
                self.lock = None if workflow.output_settings.dryrun else lock("project")
                self.make_plan(workflow.config.get("experiment"))

    def make_plan(self, experiment: object) -> None:
        try:
            view.adopt(self.hashes)
            graph = plan(self.hashes, None if experiment is None else str(experiment))
            self.jobs, self.names = graph.jobs, graph.names
            self.finished = {job_id for job_id in self.jobs if self.is_intact(job_id)}
        finally:
            self.hashes.save()

    def is_intact(self, job_id: str) -> bool:
        stamp = STORE / job_id / STAMP
        if not stamp.exists():
            return False
        # Packs are large and never leave the store, so nothing edits them.
        if job_id.startswith("prepare/") or verified(stamp.parent, self.hashes) == job_id:
            return True
        print(f"results/{self.names.get(job_id, job_id)} was altered, so it is made again.", file=sys.stderr)
        stamp.unlink()
        return False

    def freeze(self) -> None:
        """Write down each unfinished job and its parents."""
        shutil.rmtree(PLAN, ignore_errors=True)
        write_json(NAMES, self.names)
        pending, seen = set(self.names) - self.finished, set()
        while pending:
            job = self.jobs[pending.pop()]
            seen.add(job.id)
            title = self.names.get(job.id, f"prepare/{job.local.get('dataset', 'shots')}")
            local = job.local | {"title": title, "finished": job.id in self.finished}
            write_json(PLAN / job.id, vars(replace(job, local=local)))
            pending |= set() if job.id in self.finished else set(job.parents.values()) - seen

    def job(self, stage: str, key: str) -> Job:
        job_id = f"{stage}/{key}"
        if job_id not in self.jobs:  # on a cluster's node
            self.jobs[job_id] = frozen_job(job_id)
            self.finished |= {job_id} if self.jobs[job_id].local["finished"] else set()
        return self.jobs[job_id]

    def parents(self, stage: str, key: str) -> list[str]:
        """A finished job has none, so that rebuilding a pack does not rerun it."""
        job = self.job(stage, key)
        return [] if job.id in self.finished else sorted(set(map(stamp_path, job.parents.values())))

    def unfinished(self, *stages: str) -> list[str]:
        waiting = (job_id for job_id in self.names if job_id not in self.finished)
        return [stamp_path(job_id) for job_id in waiting if self.jobs[job_id].stage in stages]

    def last(self) -> list[str]:
        """The report, and what else is unfinished though no unfinished job leads to it."""
        waiting = [self.jobs[job_id] for job_id in self.names if job_id not in self.finished]
        led_to = {parent for job in waiting for parent in job.parents.values()}
        ends = [job.id for job in waiting if job.id not in led_to]
        reports = [job_id for job_id in self.names if job_id.startswith("report/")]
        return sorted(set(map(stamp_path, ends + reports)))

    def if_on_several_nodes(self, stage: str, value: object = None) -> Callable[[Any], object]:
        """A resource that only such jobs have: `value`, or else the number of nodes."""

        def resource(wildcards: Any) -> object:
            nodes = self.job(stage, wildcards.key).nodes
            return None if nodes == 1 else nodes if value is None else value

        return resource

    def gpus(self, stage: str, key: str) -> int:
        """A profile's `--config gpus=true` says that the nodes have GPUs, though this machine may not."""
        wants = stage == "centres" or self.job(stage, key).modules[0] not in WITHOUT_TORCH
        has = self.launcher.gpus or str(self.workflow.config.get("gpus")).lower() == "true"
        return self.job(stage, key).processes if wants and has else 0

    def threads(self, stage: str, key: str) -> int:
        cores = self.workflow.resource_settings.cores
        share = MOST_THREADS if not isinstance(cores, int) else cores // max(len(self.launcher.gpus), 1)
        job = self.job(stage, key)
        return max(min(share, MOST_THREADS), 1) * job.processes // job.nodes

    def execute(self, stage: str, key: str, threads: int, log_file: str) -> None:
        code = self.launcher.run(self.job(stage, key), threads, self.gpus(stage, key), log_file)
        if code == -signal.SIGKILL:
            stop(f"The job was killed. If memory ran out: {memory_remedy(stage)}")
        if code:
            stop(f"The job stopped. The cause is above, and in {log_file}.")

    def publish(self, target: str) -> None:
        try:
            view.update(target, self.hashes)
        except (UserError, OSError) as error:
            stop(str(error))

"""What the Snakemake rules need to know."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from c2a.errors import plain_errors
from c2a.hashing import Hashes, write_json
from c2a.job import PLAN, STAMP, STATE, STORE, Job
from c2a.pipeline import view
from c2a.pipeline.planner import plan
from c2a.pipeline.store import lock, stamp_path, verified


def count_gpus() -> int:
    """Without torch, which takes seconds to import."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return len(re.findall(r"(?:^|,)\s*[^-,\s]", os.environ["CUDA_VISIBLE_DEVICES"]))
    return len(list(Path("/dev").glob("nvidia[0-9]*"))) if shutil.which("nvidia-smi") else 0


class Pipeline:
    def __init__(self, is_main_process: bool, is_dry_run: bool) -> None:
        self.hashes = Hashes(STATE / "hashes.json")
        self.python = sys.executable
        self.gpu = min(count_gpus(), 1)
        with plain_errors():
            if is_main_process:
                self.lock = None if is_dry_run else lock("project")
                self.make_plan()
            else:
                frozen = json.loads(PLAN.read_text())
                self.jobs = {job_id: Job(**job) for job_id, job in frozen["jobs"].items()}
                self.names, self.finished = frozen["names"], set(frozen["finished"])

    def make_plan(self) -> None:
        try:
            graph = plan(self.hashes)
            self.jobs, self.names = graph.jobs, graph.names
            view.adopt(self.hashes)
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
        print(f"results/{self.names[job_id]} was altered, so it will be made again.", file=sys.stderr)
        stamp.unlink()
        return False

    def freeze(self) -> None:
        """Jobs read this in place of params.yaml, which may be edited while they wait."""
        jobs = {job_id: vars(job) for job_id, job in self.jobs.items()}
        write_json(PLAN, {"jobs": jobs, "names": self.names, "finished": sorted(self.finished)})

    def parents(self, stage: str, key: str) -> list[str]:
        """A finished job has none, so that rebuilding a pack does not rerun it."""
        job = self.jobs[f"{stage}/{key}"]
        return [] if job.id in self.finished else sorted(set(map(stamp_path, job.parents.values())))

    def stamps(self, *stages: str) -> list[str]:
        return [stamp_path(job_id) for job_id in self.names if self.jobs[job_id].stage in stages]

    def unfinished(self, *stages: str) -> list[str]:
        done = set(map(stamp_path, self.finished))
        return [stamp for stamp in self.stamps(*stages) if stamp not in done]

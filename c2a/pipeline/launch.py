"""Starts each job in a process of its own, with GPUs of its own."""

import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from c2a.job import Job
from c2a.pipeline import runner

WITHOUT_TORCH = ("c2a.stages.prepare", "c2a.stages.centres", "c2a.stages.report")
# Importing these takes longer than a small job does, so one process imports them and the jobs are its forks.
PRELOADED = ["snakemake.cli", "torch", "torch._dynamo", "timm", "h5py", "safetensors.torch"]
# By default glibc hands each large tensor back to the system, and pays page faults for it in every step.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**29)}


def visible_gpus() -> list[str]:
    """Without torch, which takes seconds to import."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        listed = map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        return [name for name in listed if name and not name.startswith("-")]
    count = len(list(Path("/dev").glob("nvidia[0-9]*"))) if shutil.which("nvidia-smi") else 0
    return [str(number) for number in range(count)]


def torchrun(job: Job) -> list[str]:
    nodes, key = job.nodes, job.key
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={job.processes // nodes}"]
    if nodes == 1:
        return [*command, "--standalone", "--local-addr=127.0.0.1"]
    meeting = f"--rdzv-endpoint={socket.gethostname()}:{20000 + int(key, 16) % 10000}"
    spread = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    return [*spread, *command, f"--nnodes={nodes}", "--rdzv-backend=c10d", f"--rdzv-id={key}", meeting]


class Launcher:
    def __init__(self) -> None:
        self.gpus = visible_gpus()
        self.free = list(self.gpus)
        self.freed = threading.Condition()
        # CUDA does not survive a fork, nor do macOS's libraries.
        self.forks = sys.platform == "linux" and not self.gpus
        multiprocessing.set_forkserver_preload(PRELOADED)
        os.environ.update(KEEP_MEMORY | os.environ)

    @contextmanager
    def claim(self, count: int) -> Iterator[list[str]]:
        count = min(count, len(self.gpus))
        with self.freed:
            self.freed.wait_for(lambda: len(self.free) >= count)
            claimed, self.free = self.free[:count], self.free[count:]
        try:
            yield claimed
        finally:
            with self.freed:
                self.free += claimed
                self.freed.notify_all()

    def run(self, job: Job, threads: int, gpus: int, log_file: str) -> int:
        """The job's exit code. `threads` are those of one node."""
        threads = max(threads // (job.processes // job.nodes), 1)
        arguments = [job.id, str(threads), log_file]
        if job.processes == 1 and self.forks and job.modules[0] not in WITHOUT_TORCH:
            child = multiprocessing.get_context("forkserver").Process(target=runner.main, args=arguments)
            child.start()
            child.join()
            return int(child.exitcode or 0)
        starter = torchrun(job) if job.processes > 1 else [sys.executable]
        with self.claim(gpus) as claimed:
            devices = {"CUDA_VISIBLE_DEVICES": ",".join(claimed)} if self.gpus and job.nodes == 1 else {}
            environment = os.environ | devices | {"OMP_NUM_THREADS": str(threads)}
            return subprocess.run([*starter, "-m", runner.__name__, *arguments], env=environment).returncode

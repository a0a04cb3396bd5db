"""Starts each job in a process of its own, on the GPUs that are least busy."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from c2a.gpus import visible_gpus
from c2a.pipeline import runner
from c2a.pipeline.frozen import FrozenJob
from c2a.stages.specs import STAGES

# Importing these takes longer than a small job does, so one process imports them and the jobs are its forks.
# None of them may start CUDA, which does not survive a fork.
PRELOADED = [
    "c2a.pipeline.interrupts",
    "c2a.pipeline.runner",
    "snakemake.cli",
    "torch",
    "torch._dynamo",
    "timm",
    "h5py",
    "tensorboard.summary",
    "safetensors.torch",
]


def torchrun(job: FrozenJob) -> list[str]:
    nodes, key = job.runtime.nodes, job.key
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={job.runtime.processes // nodes}",
    ]
    if nodes == 1:
        return [*command, "--standalone", "--local-addr=127.0.0.1"]
    meeting = f"--rdzv-endpoint={socket.gethostname()}:{20000 + int(key, 16) % 10000}"
    spread = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    if granted := os.environ.get("SLURM_CPUS_PER_TASK"):  # some versions of srun do not inherit it
        spread.append(f"--cpus-per-task={granted}")
    return [*spread, *command, f"--nnodes={nodes}", "--rdzv-backend=c10d", f"--rdzv-id={key}", meeting]


class Launcher:
    def __init__(self, jobs_per_gpu: int = 1) -> None:
        self.gpus = visible_gpus()
        self.free = Counter(dict.fromkeys(self.gpus, jobs_per_gpu))  # how many more jobs each GPU takes
        self.jobs_at_once = max(self.free.total(), 1)
        self.freed = threading.Condition()
        self.forks = sys.platform == "linux"  # macOS's libraries do not survive a fork
        multiprocessing.set_forkserver_preload(PRELOADED)
        self.interrupted = threading.Event()
        self.stoppers: set[Callable[[], None]] = set()

    def watch_for_interrupts(self) -> None:
        """Ctrl-C stops the jobs, and does not count as their failure."""

        def interrupt(*_: object) -> None:
            self.interrupted.set()
            for stop in list(self.stoppers):
                stop()
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt)

    @contextmanager
    def stopping(self, stop: Callable[[], None]) -> Iterator[None]:
        self.stoppers.add(stop)
        if self.interrupted.is_set():
            stop()
        yield
        self.stoppers.remove(stop)

    @contextmanager
    def claim(self, count: int) -> Iterator[list[str]]:
        count = min(count, len(self.gpus))
        with self.freed:
            self.freed.wait_for(lambda: len(+self.free) >= count)
            claimed = [gpu for gpu, _ in self.free.most_common(count)]
            self.free.subtract(claimed)
        try:
            yield claimed
        finally:
            with self.freed:
                self.free.update(claimed)
                self.freed.notify_all()

    def run(self, job: FrozenJob, threads: int, gpus: int, log_file: str) -> int:
        """The job's exit code. `threads` are those of one node."""
        runtime, code = job.runtime, 1
        threads = max(threads // (runtime.processes // runtime.nodes), 1)
        arguments = [job.id, str(threads), log_file]
        try:
            with self.claim(gpus) as claimed:
                devices = (
                    {"CUDA_VISIBLE_DEVICES": ",".join(claimed)} if self.gpus and runtime.nodes == 1 else {}
                )
                if runtime.processes == 1 and self.forks and STAGES[job.stage].uses_torch:
                    code = self.fork(arguments, devices)
                else:
                    code = self.spawn(job, arguments, devices | {"OMP_NUM_THREADS": str(threads)})
        finally:
            # The job may die of Ctrl-C a moment before this process hears of it.
            if code and self.interrupted.wait(0.2):
                raise KeyboardInterrupt from None
        return code

    def fork(self, arguments: list[str], variables: dict[str, str]) -> int:
        child = multiprocessing.get_context("forkserver").Process(
            target=runner.main, args=arguments, kwargs=variables
        )
        child.start()
        with self.stopping(child.terminate):
            child.join()
        return int(child.exitcode or 0)

    def spawn(self, job: FrozenJob, arguments: list[str], variables: dict[str, str]) -> int:
        starter = torchrun(job) if job.runtime.processes > 1 else [sys.executable]
        child = subprocess.Popen([*starter, "-m", "c2a.pipeline", *arguments], env=os.environ | variables)
        with self.stopping(child.terminate):
            return child.wait()

"""The processor time of a command and of all the processes that it starts."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil


def processor_seconds(command: list[str], folder: Path) -> float:
    """Snakemake never waits for the server that forks its jobs, so the system's own count leaves them out."""
    seconds = 0.0
    with psutil.Popen(command, cwd=folder) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                tree = [run, *run.children(recursive=True)]
                seconds = max(seconds, sum(sum(each.cpu_times()[:4]) for each in tree))
            time.sleep(0.25)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, command)
    return seconds

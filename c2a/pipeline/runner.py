"""Runs one job of the frozen plan: `python -m c2a.pipeline.runner STAGE/KEY THREADS LOG`."""

import errno
import importlib
import logging
import os
import platform
import shutil
import sys
import time
from pathlib import Path

from c2a.errors import UserError
from c2a.hashing import Hashes, write_json
from c2a.job import STAMP, STATE, STORE, WORK, Job, frozen_job
from c2a.pipeline.store import contents, lock, move_into_place
from c2a.progress import log
from c2a.source import code_digest

RECORDED_LIBRARIES = ("torch", "timm", "faiss", "numpy", "PIL")
TO_LOWER = {
    "train": "`batch` or augment.crop",
    "pretrain": "`batch` or augment.crop",
    "centres": "features.cells",
}
NO_MEMORY = ("out of memory", "can't allocate memory", "bad_alloc")


def memory_remedy(stage: str) -> str:
    return f"Lower {TO_LOWER.get(stage, 'model.short_side')} in params.yaml."


def run(job: Job, threads: int) -> None:
    if code_digest(*job.modules) != job.code:
        raise UserError("c2a's code changed after this job was planned. Run snakemake again.")
    module, folder = importlib.import_module(job.modules[0]), WORK / job.id
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    if not leads():
        module.run(job, folder)
        return
    with lock(job.key, wait=True):
        if (STORE / job.id / STAMP).exists():  # a job that outlived its snakemake has finished it
            return
        folder.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        module.run(job, folder)
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        stamp(job, folder, time.monotonic() - began, threads)
        move_into_place(folder, STORE / job.id)


def leads() -> bool:
    """Of a job's processes, the first alone speaks and stores."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def stamp(job: Job, folder: Path, seconds: float, threads: int) -> None:
    files = {} if job.stage == "prepare" else contents(folder, Hashes(STATE / "hashes.json"))
    loaded = {name: sys.modules[name] for name in RECORDED_LIBRARIES if name in sys.modules}
    on_gpu = "torch" in loaded and loaded["torch"].cuda.is_initialized()
    record = {
        "id": job.id,
        "files": files,
        "settings": job.settings,
        "parents": job.parents,
        "seconds": round(seconds, 1),
        "device": loaded["torch"].cuda.get_device_name() if on_gpu else platform.machine(),
        "threads": threads,
        "versions": {name: module.__version__ for name, module in loaded.items()},
    }
    write_json(folder / STAMP, record, indent=1)


def explain(error: Exception, stage: str) -> str | None:
    """Nothing for a fault in c2a itself, whose traceback is wanted."""
    if isinstance(error, MemoryError) or any(words in str(error) for words in NO_MEMORY):
        return f"memory ran out. {memory_remedy(stage)}"
    if os.strerror(errno.ENOSPC) in f"{error} {error.__context__}":
        return "the disk is full. Make room, for which `c2a gc` may help, and run snakemake again."
    return str(error) if isinstance(error, UserError | OSError) else None


def main(job_id: str, threads: str, log_file: str) -> None:
    log.setLevel(logging.INFO if leads() else logging.ERROR)
    log.handlers = [logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")]
    log.propagate, title, code = False, job_id, 1
    try:
        job = frozen_job(job_id)
        title = job.local["title"]
        run(job, int(threads))
        code = 0
    except KeyboardInterrupt:
        pass
    except Exception as error:
        message = explain(error, job_id.partition("/")[0])
        log.error(f"Error in {title}: {message or repr(error)}", exc_info=not message)
    logging.shutdown()
    os._exit(code)  # the result is in place, and unloading torch takes most of a second


if __name__ == "__main__":
    main(*sys.argv[1:])

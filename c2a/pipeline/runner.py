"""Runs one job of the frozen plan: `python -m c2a.pipeline STAGE/KEY THREADS LOG`."""

import errno
import importlib
import logging
import os
import platform
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from c2a.errors import UserError
from c2a.hashing import digest, file_digest, write_json
from c2a.job import STAMP, STORE, WORK
from c2a.memory import keep_freed_memory
from c2a.pipeline.frozen import FrozenJob, frozen_job
from c2a.pipeline.locks import lock
from c2a.plugins import load_plugins
from c2a.progress import log
from c2a.source import code_files
from c2a.stages.specs import STAGES, Inputs
from c2a.stamps import PROVENANCE, SampleScores, Stamp, read_stamp

RECORDED_LIBRARIES = ("torch", "timm", "faiss", "numpy", "PIL")
TO_LOWER = {
    "train": "`batch` or augment.crop",
    "pretrain": "`batch` or augment.crop",
    "centres": "features.cells",
}
NO_MEMORY = ("out of memory", "can't allocate memory", "bad_alloc")


def memory_remedy(stage: str) -> str:
    return f"Lower {TO_LOWER.get(stage, 'model.short_side')} in params.yaml."


def run(job: FrozenJob, threads: int) -> None:
    if digest(code_files(job.modules, job.plugins)) != job.code:
        raise UserError("the code changed after this job was planned. Run snakemake again.")
    load_plugins(job.plugins)
    stage, module, folder = STAGES[job.stage], importlib.import_module(job.modules[0]), WORK / job.id
    config, inputs = stage.config.model_validate(job.config), stage.inputs.model_validate(job.inputs)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    if not leads():
        module.run(config, inputs, job.runtime, folder)
        return
    with lock(job.key, wait=True):
        if (STORE / job.id / STAMP).exists() and not job.replaces:
            return  # a job that outlived its snakemake has finished it
        folder.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        sample_scores = module.run(config, inputs, job.runtime, folder) or []
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        stamp(job, inputs, folder, time.monotonic() - began, threads, sample_scores)
        move_into_place(folder, STORE / job.id)


def move_into_place(folder: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.exists():
        (destination / STAMP).unlink(missing_ok=True)
        shutil.rmtree(destination)
    shutil.move(folder, destination)


def leads() -> bool:
    """Of a job's processes, the first alone speaks and stores."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def stamp(
    job: FrozenJob, inputs: Inputs, folder: Path, seconds: float, threads: int, sample_scores: SampleScores
) -> None:
    files = {}
    if job.provenance:  # packs are large and never leave the store, so they are not hashed
        write_json(folder / PROVENANCE, job.provenance)
        paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != STAMP)
        files = {str(path.relative_to(folder)): file_digest(path) for path in paths if path.name[0] != "."}
    parents = {role: read_stamp(path) for role, path in inputs.by_role()}
    loaded = {name: sys.modules[name] for name in RECORDED_LIBRARIES if name in sys.modules}
    on_gpu = "torch" in loaded and loaded["torch"].cuda.is_initialized()
    circumstances: dict[str, Any] = {
        "seconds": round(seconds, 1),
        "device": loaded["torch"].cuda.get_device_name() if on_gpu else platform.machine(),
        "threads": threads,
        "versions": {name: str(module.__version__) for name, module in loaded.items()},
    }
    Stamp(
        id=job.id,
        files=files,
        sample_scores=sample_scores,
        key_without_code=job.key_without_code,
        content=digest({name: each for name, each in files.items() if name != PROVENANCE}),
        parents_content={role: each.content for role, each in parents.items() if each},
        **circumstances,
    ).write(folder)


def explain(error: Exception, stage: str) -> str | None:
    """Nothing for a fault in c2a itself, whose traceback is wanted."""
    if isinstance(error, MemoryError) or any(words in str(error) for words in NO_MEMORY):
        return f"memory ran out. {memory_remedy(stage)}"
    if any(words in str(error) for words in ("/dev/shm", "shared memory")):
        return "shared memory ran out. Start the container with --shm-size=2g."
    if os.strerror(errno.ENOSPC) in f"{error} {error.__context__}":
        return "the disk is full. Make room, for which `c2a gc` may help, and run snakemake again."
    return str(error) if isinstance(error, UserError | OSError) else None


def main(job_id: str, threads: str, log_file: str, **variables: str) -> None:
    os.environ.update(variables)  # a fork has the environment of the process that it was forked from
    keep_freed_memory()
    log.setLevel(logging.INFO if leads() else logging.ERROR)
    log.handlers = [logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")]
    log.propagate, title, code = False, job_id, 1
    try:
        job = frozen_job(job_id)
        title = job.runtime.title
        log.info(f"{title} runs: {job.reason}.")
        run(job, int(threads))
        code = 0
    except Exception as error:
        message = explain(error, job_id.partition("/")[0])
        log.error(f"Error in {title}: {message or repr(error)}", exc_info=not message)
    logging.shutdown()
    os._exit(code)  # the result is in place, and unloading torch takes most of a second

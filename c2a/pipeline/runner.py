"""Runs one job of the frozen plan: `python -m c2a.pipeline.runner STAGE KEY THREADS LOG`."""

import importlib
import json
import logging
import os
import platform
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from c2a.errors import UserError, plain_errors
from c2a.hashing import Hashes, write_json
from c2a.job import PLAN, STAMP, STATE, STORE, Job
from c2a.pipeline.store import contents, lock, move_into_place
from c2a.progress import log
from c2a.source import code_digest

WORK = STATE / "work"
RECORDED_LIBRARIES = ("torch", "timm", "faiss", "numpy", "PIL")


def run(job: Job) -> None:
    if code_digest(*job.modules) != job.code:
        raise UserError("c2a's code changed after this job was planned. Run snakemake again.")
    with lock(job.key, wait=True):
        if (STORE / job.id / STAMP).exists():  # a job that outlived its snakemake has finished it
            return
        folder = WORK / job.id
        folder.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        importlib.import_module(job.modules[0]).run(job, folder)
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        stamp(job, folder, time.monotonic() - began)
        move_into_place(folder, STORE / job.id)


def stamp(job: Job, folder: Path, seconds: float) -> None:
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
        "threads": int(os.environ["OMP_NUM_THREADS"]),
        "versions": {name: module.__version__ for name, module in loaded.items()},
    }
    write_json(folder / STAMP, record, indent=1)


def main(stage: str, key: str, threads: str, log_file: str) -> None:
    os.environ["OMP_NUM_THREADS"] = threads
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")]
    log.propagate = False
    with plain_errors():
        frozen = json.loads(PLAN.read_text())
        if f"{stage}/{key}" not in frozen["jobs"]:
            raise UserError("a newer snakemake run has replaced this job's plan. Run snakemake again.")
        job = Job(**frozen["jobs"][f"{stage}/{key}"])
        title = frozen["names"].get(job.id, f"prepare/{job.local.get('dataset', 'shots')}")
        try:
            run(replace(job, local=job.local | {"title": title}))
        except (UserError, OSError) as error:
            log.error(f"Error in {title}: {error}")
            raise SystemExit(1) from None


if __name__ == "__main__":
    main(*sys.argv[1:])
    logging.shutdown()
    os._exit(0)  # the result is in place, and unloading torch takes most of a second

"""Finished jobs, each in a folder whose stamp lists its files' hashes."""

import fcntl
import json
import os
import re
import shutil
from pathlib import Path
from typing import IO, Any

from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import STAMP, STATE, STORE

JOB_ID = re.compile(r"[a-z]+/[0-9a-f]+")


def read_stamp(folder: Path) -> dict[str, Any] | None:
    try:
        stamp = json.loads((folder / STAMP).read_text())
        return stamp if JOB_ID.fullmatch(stamp["id"]) and isinstance(stamp["files"], dict) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def contents(folder: Path, hashes: Hashes) -> dict[str, str]:
    """Hashes by relative path. Hidden files are a file manager's, not the job's."""
    paths = [
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name != STAMP and not name.startswith(".")
    ]
    return {path[len(str(folder)) + 1 :]: value for path, value in hashes.of(paths).items()}


def verified(folder: Path, hashes: Hashes) -> str | None:
    """The id of the job whose whole, unaltered result the folder holds."""
    stamp = read_stamp(folder)
    return stamp["id"] if stamp and contents(folder, hashes).items() >= stamp["files"].items() else None


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination)
    except OSError:  # another disk, or one without hard links
        shutil.copy(source, destination)


def move_into_place(folder: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.exists():
        shutil.rmtree(destination)
    shutil.move(folder, destination)


def link_tree(source: Path, destination: Path) -> None:
    """Link a verified result's files. The stamp comes last, so a kill leaves nothing that counts as done."""
    stamp = read_stamp(source)
    assert stamp
    (destination / STAMP).unlink(missing_ok=True)
    for name in [*stamp["files"], STAMP]:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).unlink(missing_ok=True)
        link_or_copy(source / name, destination / name)


def stamp_path(job_id: str) -> str:
    return f"{STORE}/{job_id}/{STAMP}"


def lock(name: str, wait: bool = False) -> IO[str]:
    """Held until the file is closed or its process ends, so a kill leaves nothing to unlock."""
    path = STATE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        raise UserError("another snakemake is running in this project. Wait for it, or stop it.") from None
    return file

"""results/: the current jobs under readable names, which is what DVC versions."""

import filecmp
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from c2a.errors import UserError
from c2a.hashing import Hashes, digest
from c2a.job import NAMES, RESULTS, STAMP, STATE, STORE
from c2a.pipeline.store import link_tree, read_stamp, verified
from c2a.pipeline.table import VERSIONED

RECORDED = STATE / "recorded"
HEADLINES = ("report.html", "metrics.json")


def published(stage: str) -> Iterator[Path]:
    for parent, children, names in os.walk(RESULTS / stage):
        if STAMP in names:
            children.clear()
            yield Path(parent)


def adopt(hashes: Hashes) -> None:
    """Take results that DVC pulled or checked out into the store."""
    for stage in VERSIONED:
        for folder in published(stage):
            job_id = verified(folder, hashes)
            if job_id and verified(STORE / job_id, hashes) != job_id:
                link_tree(folder, STORE / job_id)


def publish(stage: str, names: dict[str, str], hashes: Hashes) -> None:
    wanted = {RESULTS / name: job_id for job_id, name in names.items() if job_id.startswith(f"{stage}/")}
    for folder in list(published(stage)):
        if folder not in wanted:
            withdraw(folder)
    for folder, job_id in wanted.items():
        if verified(folder, hashes) != job_id or read_stamp(folder) != read_stamp(STORE / job_id):
            withdraw(folder)
            link_tree(STORE / job_id, folder)
    (RESULTS / stage).mkdir(parents=True, exist_ok=True)
    if stage == "report":
        for name in HEADLINES:
            source, copy = RESULTS / stage / name, RESULTS / name
            if not (copy.exists() and filecmp.cmp(source, copy, shallow=False)):
                copy.unlink(missing_ok=True)
                shutil.copyfile(source, copy)


def withdraw(folder: Path) -> None:
    """Remove a job's files from the view. Whatever the user put beside them stays."""
    listed = (read_stamp(folder) or {}).get("files", {})
    for parent, _, names in os.walk(folder, topdown=False):
        for path in (Path(parent, name) for name in names):
            if path.name == STAMP or str(path.relative_to(folder)) in listed:
                path.unlink()
        with suppress(OSError):
            os.removedirs(parent)


def dvc_is_usable() -> bool:
    config = Path(".dvc/config")
    if not (config.is_file() and Path("dvc.yaml").is_file()):
        return False
    if "no_scm" in config.read_text():
        return True
    # Git answers 1 only inside a repository that does not ignore the project.
    ask = ["git", "check-ignore", "-q", "dvc.yaml"]
    return bool(shutil.which("git")) and subprocess.run(ask, capture_output=True).returncode == 1


def commit(hashes: Hashes) -> None:
    """Record the results, and the state of the added data that they came from."""
    if not dvc_is_usable():
        return
    Path("data").mkdir(exist_ok=True)
    pointers = [
        path for pattern in ("data.dvc", "data/*.dvc", "data/*/*.dvc") for path in Path().glob(pattern)
    ]
    # The pointers come first, as they lie in the folder that the stages depend on.
    targets = [*(str(path) for path in pointers if path.with_suffix("").exists()), "dvc.yaml"]
    if RECORDED.exists() and RECORDED.read_text() == recorded_state(pointers, hashes):
        return
    command = [sys.executable, "-m", "dvc", "commit", "--force", "--no-relink", *targets]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"results/ is complete, but DVC could not record it:\n{done.stderr.strip()}")
    RECORDED.write_text(recorded_state(pointers, hashes))


def recorded_state(pointers: list[Path], hashes: Hashes) -> str:
    """Changes whenever DVC would have something new to record. Asking DVC itself takes seconds."""
    stages = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"].values()
    folders = {str(RESULTS), ".dvc/cache", *(each for stage in stages for each in stage.get("deps", []))}
    files = [str(path) for path in (*pointers, *Path().glob("dvc.*"), Path("params.yaml"))]
    sizes_and_times = [
        (parent, name, (stat := os.lstat(f"{parent}/{name}")).st_size, stat.st_mtime_ns)
        for folder in sorted(folder for folder in folders if not folder.startswith(f"{RESULTS}/"))
        for parent, _, names in os.walk(folder)
        for name in names
        if not name.endswith(".pyc")
    ]
    return digest([hashes.of(files), sizes_and_times])


def update(target: str, hashes: Hashes) -> None:
    names = json.loads(NAMES.read_text())
    for stage in VERSIONED if target == "all" else [target]:
        publish(stage, names, hashes)
    hashes.save()
    if target == "all":
        commit(hashes)
        print(f"The results are in {RESULTS / 'report.html'}.", file=sys.stderr)

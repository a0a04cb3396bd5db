"""results/: the current jobs under readable names, which is what DVC versions."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from c2a.errors import UserError, plain_errors
from c2a.hashing import Hashes
from c2a.job import PLAN, STAMP, STATE, STORE
from c2a.pipeline.store import link_tree, read_stamp, verified
from c2a.pipeline.table import VERSIONED

RESULTS = Path("results")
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
            (RESULTS / name).unlink(missing_ok=True)
            shutil.copyfile(RESULTS / stage / name, RESULTS / name)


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


def commit() -> None:
    """Record the results, and the state of the added data that they came from."""
    if not dvc_is_usable():
        return
    Path("data").mkdir(exist_ok=True)
    pointers = [
        path for pattern in ("data.dvc", "data/*.dvc", "data/*/*.dvc") for path in Path().glob(pattern)
    ]
    targets = ["dvc.yaml", *(str(path) for path in pointers if path.with_suffix("").exists())]
    command = [sys.executable, "-m", "dvc", "commit", "--force", "--no-relink", *targets]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"results/ is complete, but DVC could not record it:\n{done.stderr.strip()}")


def main(target: str) -> None:
    names, hashes = json.loads(PLAN.read_text())["names"], Hashes(STATE / "hashes.json")
    with plain_errors():
        for stage in VERSIONED if target == "all" else [target]:
            publish(stage, names, hashes)
        hashes.save()
        if target == "all":
            commit()
            print(f"The results are in {RESULTS / 'report.html'}.", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1])

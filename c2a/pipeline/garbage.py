"""`c2a gc`: what the cache holds that the current params.yaml does not use."""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from c2a.config.params import read_datasets
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import STAMP, STATE, STORE, SUGGESTED, WORK
from c2a.pipeline.planner import plan
from c2a.pipeline.store import JOB_ID, lock, read_stamp
from c2a.pipeline.table import VERSIONED
from c2a.pipeline.view import published


def unused_folders() -> list[Path]:
    hashes = Hashes(STATE / "hashes.json")
    used = set(plan(hashes).jobs)
    hashes.save()
    used |= {
        stamp["id"] for stage in VERSIONED for folder in published(stage) if (stamp := read_stamp(folder))
    }
    folders = {
        folder: f"{folder.parent.name}/{folder.name}" for home in (STORE, WORK) for folder in home.glob("*/*")
    }
    jobs = [folder for folder, job_id in folders.items() if JOB_ID.fullmatch(job_id) and job_id not in used]
    return sorted([*jobs, *SUGGESTED.glob("*")])


def freed_bytes(folder: Path) -> int:
    """A file that is linked from elsewhere too frees nothing."""
    stats = (os.lstat(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
    return sum(stat.st_size for stat in stats if stat.st_nlink == 1)


def summary(folders: list[Path]) -> str:
    counts, sizes = Counter(folder.parent.name for folder in folders), Counter[str]()
    for folder in folders:
        sizes[folder.parent.name] += freed_bytes(folder)
    lines = [f"{sizes[stage] / 1e6:10.1f} MB  {count} of {stage}" for stage, count in counts.items()]
    return "\n".join([*lines, f"{sizes.total() / 1e6:10.1f} MB  would be freed."])


def collect_garbage(confirm: Callable[[str], bool]) -> int:
    """Deletes only if `confirm` says so of the summary. Returns how many results were deleted."""
    read_datasets(Path("params.yaml"))  # outside a project, make no lock
    with lock("project"):
        idle = []
        for folder in unused_folders():
            try:  # a job can outlive its snakemake
                lock(folder.name).close()
            except UserError:
                continue
            idle.append(folder)
        if not (idle and confirm(summary(idle))):
            return 0
        for folder in idle:
            # The stamp goes first, so that a kill leaves nothing that counts as done.
            (folder / STAMP).unlink(missing_ok=True)
            shutil.rmtree(folder)
        return len(idle)

"""`c2a gc`: what the cache holds that the current params.yaml does not use."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from c2a.config.params import read_datasets
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import HASHES, PARAMS, STAMP, STORE, SUGGESTED, WORK, job_id
from c2a.pipeline.locks import lock
from c2a.pipeline.planner import Plan
from c2a.pipeline.state import State
from c2a.pipeline.store import Store
from c2a.stamps import JOB_ID, read_stamp


def unused_folders() -> list[Path]:
    hashes = Hashes(HASHES)
    state = State(Plan(hashes), Store(hashes))
    hashes.save()
    for dataset in state.plan.packs.datasets.values():
        if dataset.instructions:
            raise UserError(f"it is not known which results are in use. {dataset.absence}")
    used = {*state.plan.graph.jobs, *state.store.folders_of}
    # No setting brings a model of version 0.1 back, so those are never deleted.
    used |= {
        job_id(each) for each in STORE.glob("train/*") if (stamp := read_stamp(each)) and not stamp.content
    }
    folders = [each for home in (STORE, WORK) for each in home.glob("*/*") if re.match(JOB_ID, job_id(each))]
    return sorted([*(each for each in folders if job_id(each) not in used), *SUGGESTED.glob("*")])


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
    read_datasets(PARAMS)  # outside a project, make no lock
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

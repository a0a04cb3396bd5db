"""Where a project keeps its jobs and results, from the project's root."""

import re
from pathlib import Path

from c2a.hashing import digest

PARAMS = Path("params.yaml")
RESULTS = Path("results")
STATE = Path(".c2a")
HASHES = STATE / "hashes.json"
STORE = STATE / "store"  # finished jobs, each under <stage>/<key>
WORK = STATE / "work"  # unfinished ones
LIVE = STATE / "tensorboard"
SUGGESTED = STATE / "suggest"  # maps that `c2a suggest` made
STAMP = "stamp.json"


def job_id(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"


def file_name(text: str) -> str:
    """A user's name for something, as a folder under results/. Different names stay different."""
    safe = re.sub(r"[^\w.+-]|^\.|\.$|^$", "_", text)
    return safe if safe == text and len(safe.encode()) <= 200 else f"{safe[:40]}-{digest(text)[:6]}"

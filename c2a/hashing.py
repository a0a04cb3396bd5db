"""Content hashes, cached by inode, size and times so that unchanged files are read once."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

LENGTH = 24
CLOCK_TICK_NS = 50_000_000
AS_JSON = json.JSONEncoder(sort_keys=True).encode  # json.dumps would build one for each call


def digest(value: object) -> str:
    return hashlib.sha256(AS_JSON(value).encode()).hexdigest()[:LENGTH]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(value, indent=indent) + "\n")
    draft.replace(path)


class Hashes:
    def __init__(self, cache_file: Path) -> None:
        self.cache_file = cache_file
        self.known: dict[str, list] = {}
        self.changed = False
        with suppress(FileNotFoundError, ValueError):
            self.known = json.loads(cache_file.read_text())

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        found, stale = {}, {}
        for path in paths:
            stat = os.stat(path)
            state = [stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            entry = self.known.get(path)
            if entry and entry[:-1] == state:
                found[path] = entry[-1]
            else:
                stale[path] = state
        if not stale:
            return found
        # A file written within this clock tick could change again and keep its times.
        settled = time.time_ns() - CLOCK_TICK_NS
        with ThreadPoolExecutor() as pool:
            for path, value in zip(stale, pool.map(file_digest, stale), strict=True):
                found[path] = value
                if stale[path][-1] < settled:
                    self.known[path] = [*stale[path], value]
                    self.changed = True
        return found

    def recall(self, key: str, compute: Callable[[], str]) -> str:
        """Caches a value that follows from content alone."""
        if key not in self.known:
            self.known[key], self.changed = [compute()], True
        return self.known[key][0]

    def save(self) -> None:
        if self.changed:
            write_json(self.cache_file, self.known)
            self.changed = False

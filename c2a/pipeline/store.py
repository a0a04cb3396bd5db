"""Finished jobs: those in the store, and those that so far lie only under results/, as after `dvc pull`."""

import os
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from c2a.hashing import Hashes
from c2a.job import RESULTS, STAMP, STORE
from c2a.pipeline.versioning import cached_file
from c2a.stages.specs import VERSIONED
from c2a.stamps import Stamp, read_stamp, verified


class Finished(NamedTuple):
    stamp: Stamp
    sources: dict[str, Path]  # an unaltered copy of each file; empty if the store has them

    def path(self, name: str) -> Path:
        return self.sources.get(name) or STORE / self.stamp.id / name


def stamped_folders() -> Iterator[tuple[Path, Stamp]]:
    for stage in VERSIONED:
        for parent, children, names in os.walk(RESULTS / stage):
            children.sort()
            if STAMP in names and (stamp := read_stamp(Path(parent))):
                yield Path(parent), stamp


def link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination)
    except OSError:  # another disk, or one without hard links
        shutil.copyfile(source, destination)


def duplicate(source: Path, destination: Path) -> None:
    """Maps and features are too large to keep twice, so they are read-only links. All else is copied."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    if source.suffix == ".h5":
        link_or_copy(source.resolve(), destination)
        destination.chmod(0o444)
    else:
        shutil.copyfile(source, destination)


class Store:
    def __init__(self, hashes: Hashes) -> None:
        self.hashes = hashes
        self.published = dict(stamped_folders())
        self.found: dict[str, Finished | None] = {}

    @cached_property
    def folders_of(self) -> dict[str, list[Path]]:
        folders: dict[str, list[Path]] = {}
        for folder, stamp in self.published.items():
            folders.setdefault(stamp.id, []).append(folder)
        return folders

    def find(self, job_id: str) -> Finished | None:
        """It writes nothing, so a dry run can ask."""
        if job_id not in self.found:
            stamp = verified(STORE / job_id, self.hashes)
            options = map(self.recover, self.folders_of.get(job_id, []))
            self.found[job_id] = Finished(stamp, {}) if stamp else next(filter(None, options), None)
        return self.found[job_id]

    def recover(self, folder: Path) -> Finished | None:
        """A file that was edited or deleted may still be whole in the store, or in DVC's cache."""
        stamp = self.published[folder]
        sources = {name: folder / name for name in stamp.files}
        for name in stamp.altered(folder, self.hashes):
            options = [STORE / stamp.id / name, cached_file(stamp.md5[name]) if name in stamp.md5 else None]
            found = self.hashes.of(str(path) for path in options if path and path.is_file())
            if not (whole := [path for path, content in found.items() if content == stamp.files[name]]):
                return None
            sources[name] = Path(whole[0])
        return Finished(stamp.unpublished(), sources)

    def adopt(self) -> None:
        """Copy into the store what only results/ holds, so that replacing it there loses nothing."""
        for job_id in self.folders_of:
            if (finished := self.find(job_id)) and finished.sources:
                # The stamp comes last, so that a kill leaves nothing that counts as done.
                (STORE / job_id / STAMP).unlink(missing_ok=True)
                for name, source in finished.sources.items():
                    if source != STORE / job_id / name:
                        duplicate(source, STORE / job_id / name)
                finished.stamp.write(STORE / job_id)
                self.found[job_id] = Finished(finished.stamp, {})

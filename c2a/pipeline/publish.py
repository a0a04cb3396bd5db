"""results/: finished jobs under readable names, which is what people open and what DVC versions."""

import hashlib
import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from c2a.config.sections import Predict
from c2a.hashing import Hashes, digest, file_digest
from c2a.job import RESULTS, STAMP, STATE, STORE
from c2a.pipeline.graph import Job
from c2a.pipeline.store import duplicate
from c2a.stamps import Stamp, read_stamp

MODEL_FILE = "model.safetensors"
HEADLINES = ("report.html", "metrics.json")  # of the report's files, these are also at the top of results/
EDITED = STATE / "edited"


class Presentation(NamedTuple):
    """What a model file holds that training does not read, so that changing it retrains nothing."""

    predict: Predict
    colours: tuple[str, ...]

    def entries(self) -> dict[str, object]:
        return {"predict": self.predict.model_dump(mode="json"), "colours": self.colours}

    def write_model(self, source: Path, destination: Path) -> None:
        from safetensors import safe_open
        from safetensors.numpy import load_file, save

        with safe_open(source, "np") as file:
            description = json.loads(file.metadata()["c2a"]) | self.entries()
        destination.write_bytes(save(load_file(source), {"c2a": json.dumps(description)}))


@dataclass(frozen=True, eq=False)
class Publication:
    name: str
    job: Job
    presentation: Presentation | None = None

    @cached_property
    def folder(self) -> Path:
        return RESULTS / self.name

    @cached_property
    def presented(self) -> str | None:
        return digest(self.presentation.entries()) if self.presentation else None

    def is_current(self, published: Stamp | None, finished: Stamp, hashes: Hashes) -> bool:
        wanted = (self.name, self.presented, finished.id, finished.content, finished.kept)
        if not published or wanted != (
            published.name,
            published.presentation,
            published.id,
            published.content,
            published.kept,
        ):
            return False
        headlines = {name: published.files[name] for name in HEADLINES if name in published.files}
        at_top = headlines and published.model_copy(update={"files": headlines}).altered(RESULTS, hashes)
        return not (at_top or published.altered(self.folder, hashes))

    def publish(self) -> None:
        finished, earlier = read_stamp(self.job.folder), read_stamp(self.folder)
        assert finished
        if earlier and not earlier.content and self.presentation:
            print(f"The model that version 0.1 made stays in {STORE / earlier.id}.", file=sys.stderr)
        files, md5, listed = dict(finished.files), {}, earlier.files if earlier else {}
        for name in finished.files:
            source, draft = self.job.folder / name, draft_of(self.folder / name)
            if name == MODEL_FILE and self.presentation:
                self.presentation.write_model(source, draft)
                files[name] = file_digest(draft)
            else:
                duplicate(source, draft)
            if source.suffix != ".h5":
                md5[name] = hashlib.md5(draft.read_bytes(), usedforsecurity=False).hexdigest()
            replace(self.folder / name, files[name], listed.get(name))
            if name in HEADLINES:
                duplicate(source, draft_of(RESULTS / name))
                replace(RESULTS / name, files[name], listed.get(name))
        remove_unedited(self.folder, {name: each for name, each in listed.items() if name not in files})
        update = {"name": self.name, "presentation": self.presented, "files": files, "md5": md5}
        finished.model_copy(update=update).write(self.folder)


def draft_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.part")


def replace(path: Path, content: str, earlier_content: str | None) -> None:
    """Put the draft in its place. A file that c2a did not write so is set aside, and not destroyed."""
    found = file_digest(path) if path.is_file() else None
    if found == content:
        draft_of(path).unlink()
        return
    if found not in (None, earlier_content):
        aside = EDITED / found[:8] / path.relative_to(RESULTS)
        aside.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, aside)
        print(f"{path} was edited, so that version is now {aside}.", file=sys.stderr)
    draft_of(path).replace(path)


def remove_unedited(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        if (folder / name).is_file() and file_digest(folder / name) == content:
            (folder / name).unlink()
            with suppress(OSError):
                os.removedirs((folder / name).parent)


def withdraw(folder: Path, stamp: Stamp) -> None:
    """Remove a job's files. What the user has edited, or put beside them, stays."""
    remove_unedited(folder, stamp.files)
    (folder / STAMP).unlink()
    with suppress(OSError):
        os.removedirs(folder)

"""The stamp in a finished job's folder, which lists its files' hashes."""

import json
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from c2a.hashing import Hashes, write_json
from c2a.job import STAMP

JOB_ID = r"^[a-z_]+/[0-9a-f]+$"
PROVENANCE = "provenance.json"  # what a versioned job was made from
SampleScores = list[tuple[int, float]]  # steps, with the mIoU on a few scored images


def inside_folder(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name} is not one of the job's files")
    return name


class Stamp(BaseModel):
    """Stamps of version 0.1 have only `id` and `files` of these, and their settings as further keys."""

    model_config = ConfigDict(frozen=True, extra="allow")

    id: str = Field(pattern=JOB_ID)
    files: dict[Annotated[str, AfterValidator(inside_folder)], str]
    key_without_code: str = ""
    content: str = ""  # a hash of the files as the job wrote them
    parents_content: dict[str, str] = {}  # by role
    sample_scores: SampleScores = []
    kept: list[str] = []  # the source files whose changes `c2a keep` accepted
    # A published stamp also has these.
    name: str | None = None  # its folder under results/, so that a user's copy is known by lying elsewhere
    presentation: str | None = None  # a hash of what publishing wrote into the model
    md5: dict[str, str] = {}  # under which DVC's cache holds each file

    def write(self, folder: Path) -> None:
        write_json(folder / STAMP, self.model_dump(exclude_defaults=True), indent=1)

    def unpublished(self) -> "Stamp":
        return self.model_copy(update={"name": None, "presentation": None, "md5": {}})

    def altered(self, folder: Path, hashes: Hashes) -> list[str]:
        """The listed files that are missing or have other content."""
        paths = {name: f"{folder}/{name}" for name in self.files}
        found = hashes.of(path for path in paths.values() if Path(path).is_file())
        return [name for name, path in paths.items() if found.get(path) != self.files[name]]


def read_stamp(folder: Path) -> Stamp | None:
    try:
        return Stamp.model_validate(json.loads((folder / STAMP).read_bytes()))
    except (OSError, ValueError):
        return None


def verified(folder: Path, hashes: Hashes) -> Stamp | None:
    """The stamp, if the folder holds its job's whole, unaltered result."""
    stamp = read_stamp(folder)
    return stamp if stamp and not stamp.altered(folder, hashes) else None

"""`c2a init --from`: a dataset's declaration, worked out from its files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from c2a.config.datasets import OWN_FORMATS, Dataset
from c2a.data.files import EXTENSIONS, find_files, printable
from c2a.data.formats.base import Format, Proposal, open_dataset, reader_of
from c2a.data.formats.drawn import OnlyBoxes
from c2a.data.records import find_intensity
from c2a.errors import UserError, likely_fix
from c2a.hashing import Hashes

LABEL_EXTENSIONS = frozenset({".json", ".xml", ".txt", ".npy"})


def formats_in(folder: Path, names: list[str]) -> dict[str, Path]:
    """Each format that recognises its layout there, with its root."""
    files = find_files(folder, EXTENSIONS | LABEL_EXTENSIONS)
    return {name: root for name in names if (root := reader_of(name).recognise(folder, files))}


def describe(dataset: Format) -> list[str]:
    notes = []
    for split in dataset.splits:
        samples = dataset.samples(split)
        notes.append(f"{split}: {len(samples)} images, {sum(bool(each.mask) for each in samples)} labelled.")
    if "val" not in dataset.splits:
        notes.append("There is no `val`, so about a fifth of the labelled images will give the score.")
    with tempfile.TemporaryDirectory() as folder:
        intensity = find_intensity(dataset, Hashes(Path(folder, "hashes.json")))
    return [*notes, *dataset.remarks(), *intensity.remarks(), f"Classes: {', '.join(dataset.classes)}."]


def propose(kind: str, root: Path, labels: str | None) -> Proposal:
    keys, notes = reader_of(kind).propose(root, labels)
    return Proposal({"format": kind, "root": str(root), **keys}, notes)


@contextmanager
def naming_the_way_out() -> Iterator[None]:
    """A remedy may be a key of params.yaml, which is not written yet."""
    try:
        yield
    except ValidationError as error:
        cause = error.errors()[0]
        key = ".".join(map(str, cause["loc"])) or "the dataset"
        raise UserError(f"{key} cannot be declared from these files: {cause['msg']}.") from None
    except UserError as error:
        if "datasets.mine" not in str(error):
            raise
        raise UserError(
            f"{error} To set a key, run `c2a init` without --from and declare the dataset in params.yaml."
        ) from None


@naming_the_way_out()
def discover(
    given: Path, kind: str | None = None, labels: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The declaration, and what was decided on the way."""
    is_export = given.is_file() and given.suffix.lower() in (".json", ".xml", ".yaml", ".yml")
    folder = given.parent if is_export else given
    if not folder.is_dir():
        raise UserError(
            f"{folder} is not a folder. {'Unpack it first.' if folder.exists() else 'Correct the path.'}"
        )
    if kind and kind not in OWN_FORMATS:
        raise UserError(f"--format {kind} is unknown. {likely_fix(kind, OWN_FORMATS)}")
    found = formats_in(folder, [kind] if kind else list(OWN_FORMATS))
    if len(found) > 1:
        choices = " or ".join(f"--format {name}" for name in found)
        raise UserError(f"{folder} holds labels in several formats. Choose with {choices}.")
    chosen = kind or next(iter(found), "folder")
    try:
        declared, notes = propose(chosen, found.get(chosen, folder), labels)
    except OnlyBoxes as boxes:
        try:  # boxes are often shipped beside the masks
            declared, notes = propose("folder", folder, labels)
        except UserError:
            raise boxes from None
    dataset = open_dataset("mine", Dataset.model_validate(declared))
    sheet = "`c2a check` draws the labels over some of the images. Look at that sheet before you train."
    return declared, list(
        map(printable, [f"Format: {declared['format']}.", *describe(dataset), *notes, sheet])
    )

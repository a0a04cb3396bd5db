"""What the planner knows of a dataset. It is versioned with the results, and stands in for absent files."""

import json
import os
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from c2a.config.datasets import DOWNLOADS, Dataset
from c2a.data.files import split_place
from c2a.data.formats.base import Format, open_dataset
from c2a.data.intensity import Intensity
from c2a.data.records import find_intensity, read_records
from c2a.data.samples import Record, Sample
from c2a.errors import UserError
from c2a.hashing import Hashes, digest, write_json
from c2a.job import RESULTS, file_name

FOLDER = RESULTS / "plan/datasets"


class Fingerprint(BaseModel):
    declaration: str  # a hash of all but the root
    classes: list[str]
    colours: list[str]
    group: str | None
    subsets: dict[str, list[str]]
    splits: list[str]
    mask_key: str
    # These are filled in as the plan asks for them.
    intensity: Intensity | None = None
    records: dict[str, list[Record]] = {}
    entries: list[str] = []  # some of the names in the root, by which to tell that the files are gone


def read_fingerprint(path: Path) -> Fingerprint | None:
    with suppress(OSError, ValueError):
        return Fingerprint.model_validate(json.loads(path.read_bytes()))
    return None


class PlannedDataset:
    def __init__(self, name: str, declared: Dataset, hashes: Hashes) -> None:
        self.name, self.declared, self.hashes = name, declared, hashes
        self.root = Path(declared.root).expanduser()
        self.file = FOLDER / f"{file_name(name)}.json"
        self.declaration = digest(
            [declared.model_dump(mode="json", exclude={"root"}), list(declared.classes)]
        )
        self.reader: Format | None = None
        self.samples: dict[str, dict[Record, Sample]] = {}
        self.instructions: str | None = None  # only a download that was never seen has them
        self.fingerprint = self.open()

    @cached_property
    def stored(self) -> Fingerprint | None:
        stored = read_fingerprint(self.file)
        return stored if stored and stored.declaration == self.declaration else None

    def open(self) -> Fingerprint:
        is_gone = self.stored and not any((self.root / entry).exists() for entry in self.stored.entries)
        try:
            reader = open_dataset(self.name, self.declared)
            if is_gone or self.is_missing_download:
                reader.samples(reader.splits[0])
        except UserError:
            if self.stored and is_gone:
                return self.stored
            if self.is_missing_download:
                return self.stand_in()
            raise
        self.reader = reader
        return Fingerprint(
            declaration=self.declaration,
            classes=list(reader.classes),
            colours=reader.colours,
            group=reader.group,
            subsets=reader.subsets,
            splits=reader.splits,
            mask_key=reader.mask_key,
        )

    @property
    def is_missing_download(self) -> bool:
        return self.declared.format in DOWNLOADS and not (self.root.is_dir() and any(self.root.iterdir()))

    def stand_in(self) -> Fingerprint:
        """Made-up images, as many as the download has, so that a dry run can show the plan."""
        from c2a.data.formats.download import outline

        known = outline(self.name, self.declared)
        self.instructions = known.instructions
        records = {
            split: [Record(name, content := digest([self.name, split, name]), content) for name in names]
            for split, names in known.names.items()
        }
        return Fingerprint(
            declaration=self.declaration,
            classes=known.classes,
            colours=known.colours,
            group=known.group,
            subsets=known.subsets,
            splits=list(records),
            mask_key="",
            intensity=Intensity(),
            records=records,
        )

    @property
    def absence(self) -> str:
        """What to tell someone whose job needs the files."""
        remedy = self.instructions or "Correct the path, or fetch the files, as with `dvc pull`."
        return f"datasets.{self.name}.root: the dataset is not in {self.root}. {remedy}"

    @property
    def stand_in_note(self) -> str:
        return f"The dataset {self.name} is not in {self.root}, so {self.file} stands in for it."

    def present(self) -> Format:
        if not self.reader:
            raise UserError(self.absence)
        return self.reader

    @property
    def intensity(self) -> Intensity:
        if self.fingerprint.intensity is None:
            self.fingerprint.intensity = find_intensity(self.present(), self.hashes)
        return self.fingerprint.intensity

    def records(self, split: str) -> list[Record]:
        fingerprint = self.fingerprint
        if split not in fingerprint.splits:
            raise UserError(
                f"params.yaml: datasets.{self.name} has no `{split}` split. Declare or download it."
            )
        if split not in fingerprint.records:
            found = read_records(self.present(), split, self.hashes)
            self.samples[split] = {record: sample for sample, record in found.items()}
            fingerprint.records[split] = list(found.values())
            entries = {self.entry(sample) for sample in islice(found, 20)}
            fingerprint.entries = sorted({*fingerprint.entries, *entries})
        return fingerprint.records[split]

    def entry(self, sample: Sample) -> str:
        path = Path(os.path.relpath(split_place(sample.image)[0], self.root))
        return str(path.parent) if path.parts[0] == ".." else path.parts[0]

    def save(self, keep_other_splits: bool) -> None:
        if not self.reader:
            return
        fingerprint = self.fingerprint
        if keep_other_splits and self.stored:
            update = {
                "records": self.stored.records | fingerprint.records,
                "intensity": fingerprint.intensity or self.stored.intensity,
            }
            fingerprint = fingerprint.model_copy(update=update)
        if fingerprint != self.stored:
            write_json(self.file, dict(fingerprint))
            self.stored = fingerprint

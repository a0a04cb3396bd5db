"""Reads every file of a dataset, counts its classes and collects its faults."""

import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.files import is_signed, printable
from c2a.data.formats.base import Format, KnownMisfit, open_dataset
from c2a.data.images import PLAIN
from c2a.data.intensity import Intensity
from c2a.data.masks import VOID, Strays, count_labels
from c2a.data.parallel import parallel_map
from c2a.data.records import conflicts, content_of, find_intensity
from c2a.data.samples import Sample
from c2a.data.sheet import Shown, choose_tiles, write_sheet
from c2a.errors import UserError, noting
from c2a.hashing import Hashes
from c2a.progress import log, track


class Counts(TypedDict):
    """Of one split, as `c2a check --json` prints them."""

    images: int
    labelled: int
    pixels: dict[str, int]
    ignored: int
    strays: int


class Finding(NamedTuple):
    pixels: np.ndarray
    strays: Counter[str]
    faults: list[str]


def inspect(dataset: Format, intensity: Intensity, sample: Sample) -> Finding:
    pixels, strays, faults = np.zeros(256, np.int64), Counter[str](), list[str]()
    with noting(faults):
        dataset.image(sample, intensity, rough=True)
    with noting(faults):
        try:
            if sample.mask:
                labels, strays = dataset.labels(sample)
                pixels = count_labels(labels)
        except KnownMisfit:
            log.warning(f"Left out, as its mask is of another size: {sample.image}")
    return Finding(pixels, strays, faults)


class Check:
    def __init__(self, dataset: Format, hashes: Hashes, faults: list[str]) -> None:
        self.dataset, self.hashes, self.faults = dataset, hashes, faults
        self.classes_in: dict[Shown, frozenset[int]] = {}
        self.intensity = PLAIN
        with suppress(UserError, OSError):  # each fault is met again below
            self.intensity = find_intensity(dataset, hashes)

    def split(self, split: str) -> Counts:
        dataset, (samples, faults) = self.dataset, self.dataset.scan(split)
        self.faults += faults
        pixels, strays, sound = np.zeros(256, np.int64), Strays(), []
        findings = parallel_map(partial(inspect, dataset, self.intensity), samples)
        for finding, sample in zip(track(findings, f"Checking {split}", len(samples)), samples, strict=True):
            pixels += finding.pixels
            strays.add(str(sample.mask), int(finding.pixels.sum()), finding.strays)
            self.faults += finding.faults
            if finding.pixels.any() and not finding.faults:
                sound.append(sample)
                self.classes_in[Shown(split, sample)] = frozenset(np.flatnonzero(finding.pixels).tolist())
        if strays.too_many:
            self.faults.append(str(strays.fault(dataset.name)))
        if not dataset.has_official_splits:
            self.faults += conflicts(dataset, sound, content_of(dataset, sound, self.hashes))
        return Counts(
            images=len(samples),
            labelled=sum(sample.mask is not None for sample in samples),
            pixels=dict(zip(dataset.classes, pixels.tolist(), strict=False)),
            ignored=int(pixels[VOID]),
            strays=strays.counts.total(),
        )

    def draw(self, folder: Path) -> None:
        path = folder / f"{self.dataset.name}.png"
        if path.exists() and not is_signed(str(path)):
            log.warning(f"{path} is not c2a's, so no sheet of the labels was written there.")
        elif self.classes_in:
            write_sheet(path, self.dataset, self.intensity, choose_tiles(self.classes_in))
            log.info(f"{self.dataset.name}: {path} shows the labels over the images. Look at it.")


def check_datasets(
    declarations: dict[str, Dataset], sheets: Path | None = None
) -> tuple[dict[str, dict[str, Counts]], list[str]]:
    """`sheets` is the folder that gets a picture of each dataset's labels."""
    counts: dict[str, dict[str, Counts]] = {name: {} for name in declarations}
    faults: list[str] = []
    for name, declared in declarations.items():
        with noting(faults), tempfile.TemporaryDirectory() as folder:
            check = Check(open_dataset(name, declared), Hashes(Path(folder, "hashes.json")), faults)
            for split in check.dataset.splits:
                with noting(faults):
                    counts[name][split] = check.split(split)
            for remark in (*check.dataset.remarks(), *check.intensity.remarks()):
                log.info(f"{name}: {printable(remark)}")
            if sheets:
                check.draw(sheets)
    return counts, list(dict.fromkeys(map(printable, faults)))


def summary(counts: dict[str, dict[str, Counts]]) -> str:
    lines = []
    for name, splits in counts.items():
        for split, found in splits.items():
            lines.append(f"{name}, {split}: {found['images']} images, {found['labelled']} labelled")
            total = sum(found["pixels"].values()) + found["ignored"]
            for label, pixels in [*found["pixels"].items(), ("(ignored)", found["ignored"])] if total else []:
                lines.append(f"  {pixels / total:7.2%}  {label}{'' if pixels else ' (none)'}")
            if found["strays"]:
                lines.append(f"  {found['strays']} of the ignored pixels have undeclared values")
    return "\n".join(lines)

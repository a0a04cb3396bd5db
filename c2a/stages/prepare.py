"""`prepare`: a pack of images or of masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from c2a.data.formats.base import Format, KnownMisfit, Labels, Sample
from c2a.data.masks import Strays, count_labels
from c2a.data.packs import Pack, write_pack
from c2a.data.parallel import parallel_map
from c2a.data.scale import rescale
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import STATE, Job
from c2a.progress import log, track
from c2a.stages.originals import originals

Arrays = Iterator[tuple[str, np.ndarray]]


def run(job: Job, folder: Path) -> None:
    dataset, samples = originals(job)
    if "choice" in job.parents:
        samples = {name: samples[name] for name in Pack(job.parent("choice")).notes["images"]}
    notes: dict[str, Any] = {}
    arrays = masks(job, dataset, samples, notes) if "masks" in job.settings else images(job, dataset, samples)
    write_pack(folder, track(arrays, job.local["title"], len(samples)), lambda: notes)
    planned = job.local["content"]
    for place, found in dataset.digests(planned, Hashes(STATE / "hashes.json")).items():
        if found != planned[place]:
            raise UserError(f"{place} changed after this run was planned. Run snakemake again.")


def images(job: Job, dataset: Format, samples: dict[str, Sample]) -> Arrays:
    return parallel_map(
        lambda name: (name, rescale(dataset.image(samples[name]), job.settings["short_side"])), samples
    )


def masks(job: Job, dataset: Format, samples: dict[str, Sample], notes: dict[str, Any]) -> Arrays:
    """Describes the masks in `notes` once they have all gone by."""
    strays, pixels, largest_side = Strays(), np.zeros(len(dataset.classes), np.int64), 0
    for found, (name, sample) in zip(
        parallel_map(lambda sample: read_labels(job, dataset, sample), samples.values()),
        samples.items(),
        strict=True,
    ):
        if found:
            (labels, counts), shape = found
            strays.add(str(sample.mask), shape[0] * shape[1], counts)
            pixels += count_labels(labels)[: len(pixels)]
            largest_side = max(largest_side, min(shape))
            yield name, labels
    if strays.too_many:
        refuse_if_split_is_faulty(dataset, job.local["split"])
    if not pixels.any():
        raise UserError(
            f"no pixel in {len(samples)} masks such as {sample.mask} belongs to a class."
            f" Compare datasets.{dataset.name}.classes with what `c2a check` finds."
        )
    names = {name: sample.name for name, sample in samples.items()}
    notes.update(pixels=pixels.tolist(), names=names, largest_side=largest_side)


def read_labels(job: Job, dataset: Format, sample: Sample) -> tuple[Labels, tuple[int, ...]] | None:
    """The labels as they are packed, and their size in the file."""
    try:
        labels, strays = dataset.labels(sample)
    except KnownMisfit:
        log.warning(f"Left out, as its mask is of another size: {sample.image}")
        return None
    short_side, positions = job.settings["short_side"], job.settings["positions"]
    packed = rescale(labels, short_side) if short_side else labels
    if positions != sorted(positions):
        packed = np.array([*positions, *range(len(positions), 256)], np.uint8)[packed]
    return (packed, strays), labels.shape


def refuse_if_split_is_faulty(dataset: Format, split: str) -> None:
    """The limit is on the whole split, and a few shots can hold more than their share of its strays."""
    strays, labelled = Strays(), [sample for sample in dataset.samples(split) if sample.mask]
    for sample, (labels, counts) in zip(labelled, parallel_map(dataset.labels, labelled), strict=True):
        strays.add(str(sample.mask), labels.size, counts)
    if strays.too_many:
        raise strays.fault(dataset.name)

"""`pack_masks`: class indices, at training scale or at the masks' own size."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from c2a.data.formats.base import Format, KnownMisfit, Labels
from c2a.data.masks import Strays, count_labels
from c2a.data.packs import write_pack
from c2a.data.parallel import parallel_map
from c2a.data.samples import Sample
from c2a.data.scale import rescale
from c2a.errors import UserError
from c2a.progress import log, track
from c2a.stages.packing import open_samples, refuse_changed_files
from c2a.stages.specs import PackInputs, PackMasksConfig, Runtime


def run(config: PackMasksConfig, inputs: PackInputs, runtime: Runtime, out: Path) -> None:
    assert runtime.files
    dataset, samples = open_samples(runtime.files, inputs)
    if dataset.mask_key != config.mask_key:
        raise UserError(
            f"the classes of {dataset.name} changed after this run was planned. Run snakemake again."
        )
    notes: dict[str, Any] = {}
    arrays = masks(config, dataset, runtime.files.split, samples, notes)
    write_pack(out, track(arrays, runtime.title, len(samples)), lambda: notes)
    refuse_changed_files(dataset, runtime.files)


def masks(
    config: PackMasksConfig, dataset: Format, split: str, samples: dict[str, Sample], notes: dict[str, Any]
) -> Iterator[tuple[str, np.ndarray]]:
    """Describes the masks in `notes` after the last one."""
    strays, pixels, largest_side = Strays(), np.zeros(len(dataset.classes), np.int64), 0
    for found, (name, sample) in zip(
        parallel_map(lambda sample: read_labels(config, dataset, sample), samples.values()),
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
        refuse_if_split_is_faulty(dataset, split)
    if not pixels.any():
        raise UserError(
            f"no pixel in {len(samples)} masks such as {sample.mask} belongs to a class."
            f" Compare datasets.{dataset.name}.classes with what `c2a check` finds."
        )
    names = {name: sample.name for name, sample in samples.items()}
    notes.update(pixels=pixels.tolist(), names=names, largest_side=largest_side)


def read_labels(
    config: PackMasksConfig, dataset: Format, sample: Sample
) -> tuple[Labels, tuple[int, ...]] | None:
    """The labels as they are packed, and their size in the file."""
    try:
        labels, strays = dataset.labels(sample)
    except KnownMisfit:
        log.warning(f"Left out, as its mask is of another size: {sample.image}")
        return None
    short_side, positions = config.short_side, config.positions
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

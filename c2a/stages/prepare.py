"""`prepare`: a pack of images or of masks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.formats.base import Format, Sample, open_dataset
from c2a.data.images import rescale
from c2a.data.masks import Strays
from c2a.data.packs import Pack, write_pack
from c2a.data.parallel import parallel_map
from c2a.errors import UserError
from c2a.hashing import file_digest
from c2a.job import Job
from c2a.progress import track


def run(job: Job, folder: Path) -> None:
    dataset = open_dataset(job.local["dataset"], Dataset(**job.local["declared"]))
    # Copies of an image are packed once, with the mask of the first.
    samples = {
        job.local["content"][image]: Sample(name, image, mask)
        for name, image, mask in job.local["samples"][::-1]
    }
    if "choice" in job.parents:
        samples = {name: samples[name] for name in Pack(job.parent("choice")).notes["images"]}
    if "masks" in job.settings:
        pixels = np.zeros(len(dataset.classes), np.int64)
        names = {name: sample.name for name, sample in samples.items()}
        write_pack(
            folder, masks(job, dataset, samples, pixels), lambda: {"pixels": pixels.tolist(), "names": names}
        )
    else:
        write_pack(folder, images(job, dataset, samples))


def confirm_unchanged(job: Job, path: str) -> None:
    if file_digest(path) != job.local["content"][path]:
        raise UserError(f"{path} changed after this run was planned. Run snakemake again.")


def images(job: Job, dataset: Format, samples: dict[str, Sample]) -> Iterator[tuple[str, np.ndarray]]:
    def read(name: str) -> tuple[str, np.ndarray]:
        image = rescale(dataset.image(samples[name]), job.settings["short_side"])
        confirm_unchanged(job, samples[name].image)
        return name, image

    return track(parallel_map(read, samples), job.local["title"], len(samples))


def masks(
    job: Job, dataset: Format, samples: dict[str, Sample], pixels: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Adds each class's pixels to `pixels` on the way."""
    strays, short_side = Strays(), job.settings["short_side"]
    found = track(parallel_map(dataset.labels, samples.values()), job.local["title"], len(samples))
    for (labels, counts), (name, sample) in zip(found, samples.items(), strict=True):
        confirm_unchanged(job, str(sample.mask))
        strays.add(str(sample.mask), labels.size, counts)
        labels = rescale(labels, short_side) if short_side else labels
        pixels += np.bincount(labels.ravel(), minlength=256)[: len(pixels)]
        yield name, labels
    if strays.too_many:
        refuse_if_split_is_faulty(dataset, job.local["split"])
    if not pixels.any():
        raise UserError(
            f"no pixel in {len(samples)} masks such as {sample.mask} belongs to a class."
            f" Compare datasets.{dataset.name}.classes with what `c2a check` finds."
        )


def refuse_if_split_is_faulty(dataset: Format, split: str) -> None:
    """The limit is on the whole split, and a few shots can hold more than their share of its strays."""
    strays, labelled = Strays(), [sample for sample in dataset.samples(split) if sample.mask]
    for sample, (labels, counts) in zip(labelled, parallel_map(dataset.labels, labelled), strict=True):
        strays.add(str(sample.mask), labels.size, counts)
    if strays.too_many:
        raise strays.fault(dataset.name)

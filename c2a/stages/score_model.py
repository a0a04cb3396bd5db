"""`c2a evaluate`: any model file's scores on a dataset of params.yaml."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.batches import map_batches
from c2a.data.copies import copies_among
from c2a.data.formats.base import Format, KnownMisfit, open_dataset
from c2a.data.masks import Strays
from c2a.data.records import read_records
from c2a.data.samples import Record, Sample
from c2a.errors import UserError, likely_fix
from c2a.hashing import Hashes
from c2a.inference.metrics import class_scores, confusion, scores, unscored
from c2a.inference.segmenter import Segmenter
from c2a.job import HASHES
from c2a.progress import log, track


def learned_records(labelled: set[str], datasets: dict[str, Dataset], hashes: Hashes) -> Iterator[Record]:
    """The model's shots. Where their files are at hand, copies that were saved again can be found too."""
    yield from (Record(content, content, None) for content in labelled)
    for name, declared in datasets.items():
        with suppress(UserError, OSError):
            if not (dataset := open_dataset(name, declared)).has_official_splits:
                yield from (
                    each for each in read_records(dataset, "train", hashes).values() if each.image in labelled
                )


def unseen_samples(dataset: Format, learned: list[Record], hashes: Hashes) -> list[Sample]:
    split = dataset.splits[-1]
    labelled = {sample: each for sample, each in read_records(dataset, split, hashes).items() if each.mask}
    if not labelled:
        raise UserError(f"datasets.{dataset.name}: no image of `{split}` has a mask. Label some.")
    copies = copies_among(list(labelled.values()), learned)
    unseen = {each.image: sample for sample, each in reversed(labelled.items()) if each.image not in copies}
    if not unseen:
        raise UserError(
            f"every labelled image of {dataset.name}'s {split} is a copy of a training image, so there is no"
            " score. Give the dataset a `val` of other images."
        )
    if copies:
        log.info(f"Left out as copies of the model's training images: {len(copies)}.")
    return sorted(unseen.values())


def score_model(model: Path, name: str, datasets: dict[str, Dataset]) -> str:
    if name not in datasets:
        raise UserError(f"params.yaml has no dataset '{name}'. {likely_fix(name, datasets)}")
    segmenter, dataset, hashes = Segmenter.load(model), open_dataset(name, datasets[name]), Hashes(HASHES)
    classes = segmenter.classes
    if unknown := [each for each in dataset.classes if each not in classes]:
        raise UserError(
            f"{model} knows {', '.join(classes)}, but datasets.{name} also has {', '.join(unknown)}."
            " Rename those in its `classes`, or move their values to `ignore`."
        )
    learned = list(learned_records(set(segmenter.description.labelled), datasets, hashes))
    samples, intensity = (
        unseen_samples(dataset, learned, hashes),
        dataset.scored_intensity(segmenter.intensity),
    )
    positions = np.array(
        [*map(classes.index, dataset.classes), *[255] * (256 - len(dataset.classes))], np.uint8
    )

    def predict(images: list[np.ndarray], own: list[Sample]) -> Iterator[tuple[Sample, np.ndarray]]:
        for image, sample, maps in zip(images, own, segmenter.batch_maps(images), strict=True):
            yield sample, segmenter.predict_rgb(image, maps=maps)

    images = ((dataset.image(sample, intensity), sample) for sample in samples)
    matrix, strays = np.zeros((len(classes), len(classes)), np.int64), Strays()
    for sample, predicted in track(
        map_batches(predict, images, len(samples), segmenter.mapper.device), "Scoring", len(samples)
    ):
        with suppress(KnownMisfit):
            truth, counts = dataset.labels(sample)
            strays.add(str(sample.mask), truth.size, counts)
            matrix += confusion(positions[truth], predicted, len(classes))
    if strays.too_many:
        raise strays.fault(name)
    return score_table(matrix, classes, f"{len(samples)} images of {name}'s {dataset.splits[-1]}")


def score_table(matrix: np.ndarray, classes: list[str], scored: str) -> str:
    found, measures = scores(matrix), class_scores(matrix)
    width = max(map(len, [*classes, "Class"]))
    lines = [f"mIoU {found['miou']:.2f}, pixel accuracy {found['pixel_accuracy']:.2f}, on {scored}"]
    if absent := unscored(matrix, classes):
        lines.append(f"No scored image shows {', '.join(absent)}.")
    lines.append("Class".ljust(width) + "".join(f"{heading:>11}" for heading in measures))
    for name, *values in zip(classes, *measures.values(), strict=True):
        cells = ("-" if value is None else f"{value:.2f}" for value in values)
        lines.append(name.ljust(width) + "".join(f"{cell:>11}" for cell in cells))
    return "\n".join(lines)

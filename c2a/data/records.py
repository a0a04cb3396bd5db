"""What is known of a dataset's images without reading them again: hashes, thumbnails and classes."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from c2a.data.copies import thumbnail
from c2a.data.formats.base import Format
from c2a.data.images import PLAIN, read_values, render
from c2a.data.intensity import Intensity, Statistics, choose_intensity, declared_over, measure
from c2a.data.masks import count_labels
from c2a.data.parallel import parallel_map
from c2a.data.samples import Record, Sample
from c2a.data.splits import shuffled
from c2a.errors import UserError
from c2a.hashing import Hashes

MEASURED_IMAGES = 32
VERSION = 1  # of what is remembered here; raise it when that is computed differently


def limited(dataset: Format, split: str) -> list[Sample]:
    samples = dataset.samples(split)
    if split != "train" or not dataset.declared.limit:
        return samples
    kept = set(shuffled((sample.name for sample in samples), "limit")[: dataset.declared.limit])
    return [sample for sample in samples if sample.name in kept]


def content_of(dataset: Format, samples: Sequence[Sample], hashes: Hashes) -> dict[str, str]:
    return dataset.digests([place for each in samples for place in each[1:] if place], hashes)


def read_records(dataset: Format, split: str, hashes: Hashes) -> dict[Sample, Record]:
    samples = limited(dataset, split)
    content = content_of(dataset, samples, hashes)
    if fault := next(conflicts(dataset, samples, content), None):
        raise UserError(fault)
    records = {
        each: Record(each.name, content[each.image], each.mask and content[each.mask]) for each in samples
    }
    if dataset.has_official_splits:
        return records
    needs_classes, mask_key = split == "train" and "val" not in dataset.splits, dataset.mask_key

    def small(sample: Sample) -> str:
        values = dataset.values(sample)
        own = PLAIN if values.dtype == np.uint8 else choose_intensity([measure(values)], PLAIN)
        return thumbnail(render(values, own, sample.image))

    def present(sample: Sample) -> str:
        counts = count_labels(dataset.labels(sample)[0])[: len(dataset.classes)]
        return " ".join(map(str, np.flatnonzero(counts)))

    labelled = {sample: record for sample, record in records.items() if sample.mask}
    pictures = recalled(
        hashes, {each: f"thumbnail {VERSION} of {record.image}" for each, record in labelled.items()}, small
    )
    keys = {
        each: f"classes {VERSION} of {record.image} {record.mask} {mask_key}"
        for each, record in labelled.items()
    }
    classes = recalled(hashes, keys, present) if needs_classes else dict.fromkeys(labelled, "")
    return records | {
        each: Record(*record[:3], pictures[each], tuple(map(int, classes[each].split())))
        for each, record in labelled.items()
    }


def recalled(hashes: Hashes, keys: dict[Sample, str], compute: Callable[[Sample], str]) -> dict[Sample, str]:
    """What is not remembered yet is computed on every core."""
    missing = {key: sample for sample, key in keys.items() if key not in hashes.known}
    for key, value in zip(missing, parallel_map(compute, missing.values()), strict=True):
        hashes.recall(key, partial(str, value))
    return {sample: hashes.recall(key, str) for sample, key in keys.items()}


def conflicts(dataset: Format, samples: Iterable[Sample], content: Mapping[str, str]) -> Iterator[str]:
    """A fault for each image that occurs again with other labels."""
    seen: dict[str, Sample] = {}
    for sample in samples:
        if sample.mask and not dataset.has_official_splits:
            first = seen.setdefault(content[sample.image], sample)
            is_same_file = content[str(first.mask)] == content[sample.mask]
            if not is_same_file and not np.array_equal(dataset.labels(first)[0], dataset.labels(sample)[0]):
                yield (
                    f"{first.image} and {sample.image} are the same image, but their labels {first.mask} and"
                    f" {sample.mask} differ. Keep the right pair, and move the other out of the dataset."
                )


def find_intensity(dataset: Format, hashes: Hashes) -> Intensity:
    """As declared, or else as some of the training images suggest."""
    given = declared_over(dataset.declared, PLAIN)
    if dataset.has_official_splits or (given.bands and given.range):
        return given
    samples = dataset.samples(dataset.splits[0])
    samples = [sample for sample in samples if sample.mask] or samples
    content = dataset.digests([sample.image for sample in samples], hashes)
    by_content = {content[sample.image]: sample for sample in samples}

    def statistics(name: str) -> Statistics:
        def answer() -> str:
            return json.dumps(statistics_of(dataset.values(by_content[name])))

        return Statistics(*json.loads(hashes.recall(f"statistics {VERSION} of {name}", answer)))

    names = sorted(by_content)[:MEASURED_IMAGES]  # hashes are in a random order
    found = choose_intensity([statistics(name) for name in names], given)
    # A model with bands reads pages as bands, and one without reads them as slices.
    return found._replace(bands=(1, 2, 3)) if dataset.holds_bands() and not found.bands else found


def statistics_of(values: np.ndarray) -> Statistics:
    is_plain = values.dtype == np.uint8 and values.shape[2] in (1, 3)
    return Statistics(True, [], [], [0] * values.shape[2]) if is_plain else measure(values)


def intensity_of(places: Sequence[str]) -> Intensity:
    """For images that belong to no dataset. Those that cannot be read are passed over."""
    found = []
    for place in shuffled(places, "intensity")[:MEASURED_IMAGES]:
        with suppress(UserError):
            found.append(statistics_of(read_values(place, rough=True)))
    return choose_intensity(found, PLAIN)

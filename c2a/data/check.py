"""Reads every file of a dataset, counts its classes and collects its faults."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.formats.base import Format, KnownMisfit, Sample, open_dataset
from c2a.data.masks import VOID, Strays, count_labels
from c2a.data.parallel import parallel_map
from c2a.errors import noting
from c2a.progress import log, track


class Finding(NamedTuple):
    pixels: np.ndarray
    strays: Counter[str]
    faults: list[str]


def inspect(dataset: Format, sample: Sample) -> Finding:
    pixels, strays, faults = np.zeros(256, np.int64), Counter[str](), list[str]()
    with noting(faults):
        dataset.image(sample, rough=True)
    with noting(faults):
        try:
            if sample.mask:
                labels, strays = dataset.labels(sample)
                pixels = count_labels(labels)
        except KnownMisfit:
            log.warning(f"Left out, as its mask is of another size: {sample.image}")
    return Finding(pixels, strays, faults)


def check_split(dataset: Format, split: str) -> tuple[dict[str, Any], list[str]]:
    samples, faults = dataset.scan(split)
    pixels, strays = np.zeros(256, np.int64), Strays()
    findings = track(parallel_map(partial(inspect, dataset), samples), f"Checking {split}", len(samples))
    for finding, sample in zip(findings, samples, strict=True):
        pixels += finding.pixels
        strays.add(str(sample.mask), int(finding.pixels.sum()), finding.strays)
        faults += finding.faults
    if strays.too_many:
        faults.append(str(strays.fault(dataset.name)))
    counts = {
        "images": len(samples),
        "labelled": sum(sample.mask is not None for sample in samples),
        "pixels": dict(zip(dataset.classes, pixels.tolist(), strict=False)),
        "ignored": int(pixels[VOID]),
        "strays": strays.counts.total(),
    }
    return counts, faults


def check_datasets(declarations: dict[str, Dataset]) -> tuple[dict[str, dict[str, Any]], list[str]]:
    counts: dict[str, dict[str, Any]] = {name: {} for name in declarations}
    faults: list[str] = []
    for name, declared in declarations.items():
        splits: list[str] = []
        with noting(faults):
            dataset = open_dataset(name, declared)
            splits = dataset.splits
        for split in splits:
            with noting(faults):
                counts[name][split], found = check_split(dataset, split)
                faults += found
    return counts, list(dict.fromkeys(faults))


def summary(counts: dict[str, dict[str, Any]]) -> str:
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

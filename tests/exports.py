"""One labelled picture, and what the tests of the formats do with it."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

from c2a.config.datasets import Dataset
from c2a.data.check import check_datasets
from c2a.data.discover import discover
from c2a.data.formats.base import open_dataset
from c2a.data.intensity import Intensity
from c2a.inference.predict import predict_files
from tests.projects import noise, save

SIZE = (30, 40)
TRUTH = np.zeros(SIZE, np.uint8)
TRUTH[5:25, 4:30], TRUTH[10:15, 10:20] = 1, 2
CLASSES = ["background", "leaf", "spot"]
RGB = np.array([[0, 0, 0], [0, 200, 0], [250, 50, 83]], np.uint8)


def write(path, content, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content), encoding)


def photos(*paths, **options):
    for seed, path in enumerate(paths):
        save(path, noise(*SIZE, seed), **options)


def found(labels=None, **keys):
    """The dataset that `init --from d` declares, in which `check` finds no fault."""
    declared = Dataset(**discover(Path("d"), None, labels)[0] | keys)
    assert check_datasets({"d": declared})[1] == []
    return open_dataset("d", declared)


def labels_of(dataset, split="train"):
    return [dataset.labels(sample)[0] for sample in dataset.samples(split) if sample.mask]


def assert_truth(dataset, count=1, truth=TRUTH):
    labels = labels_of(dataset)
    assert len(labels) == count
    for each in labels:
        np.testing.assert_array_equal(each, truth)


class Threshold:
    """Stands in for a trained model: a pixel's class is the third of the range in which its red lies."""

    colours, background, intensity = ("#102030", "#00C800", "#FA3253"), 0, Intensity()
    description = SimpleNamespace(largest_side=None)
    mapper = SimpleNamespace(device=torch.device("cpu"))

    def __init__(self, classes=CLASSES):
        self.classes = classes

    def batch_maps(self, images, fit):
        return [None] * len(images)

    def predict_rgb(self, pixels, fit, maps=None):
        return pixels[..., 0] // 86

    def probability_bands(self, pixels, fit, maps):
        probabilities = 0.1 + 0.7 * (np.arange(3)[:, None, None] == self.predict_rgb(pixels, fit))
        yield from np.array_split(probabilities.astype(np.float32), 4, axis=1)


def predict(images="in", out="out", kind="masks", model=None, **options):
    with mock.patch("c2a.inference.predict.Segmenter.load", lambda *_: model or Threshold()):
        return predict_files(Path("model"), Path(images), Path(out), kind, **options)

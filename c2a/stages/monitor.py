"""Shows a job while it trains: its curves in TensorBoard, and a score on a few scored images.

It only watches. So neither this code nor the sample is in the job's key, and no checkpoint is picked by it.
"""

import copy
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
from torch import Tensor

from c2a.data.formats.base import KnownMisfit, open_dataset
from c2a.data.scale import is_mosaic
from c2a.errors import UserError
from c2a.inference.metrics import confusion, scores
from c2a.inference.segmenter import Segmenter
from c2a.job import LIVE
from c2a.models.encoders import Encoder
from c2a.models.file import Description
from c2a.models.network import Network
from c2a.stages.specs import Runtime
from c2a.training.history import Rows


class Monitor:
    def __init__(self, runtime: Runtime, network: Network, description: Description) -> None:
        from tensorboard.summary import Writer

        self.files, self.intensity, self.network = runtime.files, runtime.intensity, network
        self.description = description.model_copy(update={"predict": runtime.predict})
        self.encoder: Encoder | None = None  # a frozen one, as prediction has changed it
        self.maps: list[list[Tensor] | None] = []
        shutil.rmtree(LIVE / runtime.title, ignore_errors=True)  # a resumed job shows its history again
        self.writer, self.shown = Writer(str(LIVE / runtime.title)), dict[str, int]()

    @cached_property
    def sample(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(self.read_sample())

    def read_sample(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if not self.files:
            return
        dataset = open_dataset(self.files.name, self.files.declared)
        for sample in self.files.samples.values():
            with suppress(UserError, OSError, KnownMisfit):  # packing the scored set reports its faults
                image = dataset.image(sample, self.intensity)
                if not is_mosaic(image.shape, self.description.largest_side):
                    yield image, dataset.labels(sample)[0]

    def score(self) -> float | None:
        if not self.sample:
            return None
        shared = {id(self.network.encoder): self.encoder} if self.encoder else {}
        segmenter = Segmenter(copy.deepcopy(self.network, shared).eval(), self.description)
        if not self.encoder:
            self.maps = [segmenter.batch_maps([image])[0] for image, _ in self.sample]
        self.encoder = segmenter.network.encoder if self.network.settings.frozen else None
        matrices = [
            confusion(truth, segmenter.predict_rgb(image, maps=maps), len(segmenter.classes))
            for (image, truth), maps in zip(self.sample, self.maps, strict=True)
        ]
        return scores(np.sum(matrices, 0))["miou"]

    def show(self, history: Rows) -> None:
        for kind, rows in history.items():
            for row in rows[self.shown.get(kind, 0) :]:
                for name in row.keys() - {"step"}:
                    self.writer.add_scalar(f"{kind}/{name}", row[name], int(row["step"]))
            self.shown[kind] = len(rows)
        self.writer.flush()

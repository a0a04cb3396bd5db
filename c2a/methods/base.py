"""What a method gives the training loop."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from c2a.config.base import Section
from c2a.config.sections import Model, Optimiser
from c2a.data.label_statistics import LabelStatistics
from c2a.data.streams import Batch, MapBatch, Steps
from c2a.methods.losses import cross_entropy
from c2a.models.network import Network

HEAD_OF = {"source": "source", "labelled": "target"}
Batches = dict[str, Batch]


@dataclass
class Losses:
    """Named, weighted terms. Each optimiser minimises its own sum, over its own parameters alone."""

    segmenter: dict[str, Tensor]
    discriminator: dict[str, Tensor] = field(default_factory=dict)
    shares: dict[str, Tensor] = field(default_factory=dict)  # of each cluster, by domain; only logged
    counts: dict[str, Tensor] = field(default_factory=dict)  # only logged


@dataclass(frozen=True)
class Context:
    """What a method is built from, besides the network."""

    settings: Section
    steps: int
    pixels: dict[str, np.ndarray] = field(default_factory=dict)  # per class, in each labelled stream
    centres: dict[str, np.ndarray] = field(default_factory=dict)
    labels: LabelStatistics | None = None  # of the shots


class Method(nn.Module):
    settings: Any  # a subclass names its own type here
    discriminator: nn.Module | None
    discriminator_lr = 0.0

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__()
        self.network = network
        self.settings = context.settings
        self.steps = context.steps
        self.register_module("discriminator", None)

    @staticmethod
    def choose_model(model: Model, labels: LabelStatistics) -> Model:
        """The network for these shots. It may read fewer blocks than the cached maps hold."""
        return model

    def losses(self, batches: Batches, step: int) -> Losses:
        raise NotImplementedError

    def param_groups(self, rates: Optimiser) -> list[dict[str, Any]]:
        """The method's own parameters that learn along with the network."""
        return []

    def on_train_start(self, data: Steps, scratch: Path) -> None:
        """Look at the data with the phase's first weights. After a kill, this runs again before resuming."""

    def update_sampler(self, data: Steps, step: int) -> int:
        """Set the streams from `step` on, and say until when. Answering `step` ends the phase."""
        return self.steps

    def on_step_end(self, step: int) -> None:
        pass

    @property
    def result(self) -> Network:
        return self.network

    def artifacts(self) -> dict[str, Tensor]:
        """What the report needs besides the model."""
        return {}

    @property
    def device(self) -> torch.device:
        return self.network.encoder.mean.device

    def encode(self, batch: Batch, network: Network | None = None) -> Tensor:
        """The encoder's maps, which a cached batch holds already."""
        if isinstance(batch, MapBatch):
            return self.network.from_cache(batch.inputs)
        return (network or self.network).encode(batch.inputs)

    def whole_logits(self, batch: Batch) -> Tensor:
        return self.network.logits(self.features({"image": batch})["image"], "target", batch.size)

    def features(self, batches: Batches) -> dict[str, Tensor]:
        """The neck's features of each stream, from one pass over all of them."""
        inputs = [batch.inputs for batch in batches.values()]
        together = replace(next(iter(batches.values())), inputs=torch.cat(inputs))
        features = self.network.neck(self.encode(together))
        return dict(zip(batches, features.split([len(each) for each in inputs]), strict=True))

    def labelled_logits(self, features: dict[str, Tensor], batches: Batches) -> dict[str, Tensor]:
        roles = [role for role in features if role in HEAD_OF]
        return {
            role: self.network.logits(features[role], HEAD_OF[role], batches[role].size) for role in roles
        }


def supervised_losses(logits: dict[str, Tensor], batches: Batches) -> dict[str, Tensor]:
    return {HEAD_OF[role]: cross_entropy(each, batches[role].labels) for role, each in logits.items()}

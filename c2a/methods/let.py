"""LET (Luo et al., 2017), with class prototypes in place of pairs of examples."""

import torch
from torch import Tensor

from c2a.config.methods import Let
from c2a.data.streams import Batch
from c2a.methods.base import HEAD_OF, Batches, Context, Losses, supervised_losses
from c2a.methods.losses import cross_entropy
from c2a.methods.prototypes import WithPrototypes
from c2a.models.network import Network
from c2a.models.processes import total


class Objective(WithPrototypes):
    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        self.settings = Let(**context.settings)

    def losses(self, batches: Batches, step: int) -> Losses:
        features = self.features(batches)
        cells = {role: self.embedding(maps) for role, maps in features.items()}
        for role, head in HEAD_OF.items():
            self.follow(cells[role], batches[role], head)
        unlabelled, labelled = (cells["unlabelled"], batches["unlabelled"]), cells["labelled"]
        terms = {
            "entropy across": self.doubt(*unlabelled, "source", self.settings.temperature),
            "entropy within": self.doubt(*unlabelled, "target"),
            "prototypes": cross_entropy(
                self.similarity(labelled, "target"), batches["labelled"].on_grid(labelled).labels
            ),
        }
        weighted = {name: self.settings.weight * term for name, term in terms.items()}
        return Losses(supervised_losses(self.labelled_logits(features, batches), batches) | weighted)

    def follow(self, cells: Tensor, batch: Batch, head: str) -> None:
        sums, running = total(self.class_sums(cells, batch, head)), self.means(head)
        counts = sums[:, -1:]
        rate = torch.where(running.any(1, keepdim=True), 1 - self.settings.momentum, 1.0) * (counts > 0)
        running.lerp_(sums[:, :-1] / counts.clamp(min=1), rate)

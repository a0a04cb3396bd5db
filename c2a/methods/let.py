"""LET (Luo et al., 2017), with class prototypes in place of pairs of examples."""

import torch
from torch import Tensor

from c2a.config.methods import Let
from c2a.data.streams import Batch
from c2a.methods.base import HEAD_OF, Batches, Losses, supervised_losses
from c2a.methods.losses import cross_entropy
from c2a.methods.prototypes import WithPrototypes
from c2a.models.processes import all_reduce_sum


class Objective(WithPrototypes):
    settings: Let

    def losses(self, batches: Batches, step: int) -> Losses:
        features = self.features(batches)
        embeddings = {role: self.embedding(maps) for role, maps in features.items()}
        for role, head in HEAD_OF.items():
            self.update_means(embeddings[role], batches[role], head)
        unlabelled, labelled = (embeddings["unlabelled"], batches["unlabelled"]), embeddings["labelled"]
        terms = {
            "entropy across": self.prototype_entropy(*unlabelled, "source", self.settings.temperature),
            "entropy within": self.prototype_entropy(*unlabelled, "target"),
            "prototypes": cross_entropy(
                self.similarity(labelled, "target"), batches["labelled"].on_grid(labelled).labels
            ),
        }
        weighted = {name: self.settings.weight * term for name, term in terms.items()}
        return Losses(supervised_losses(self.labelled_logits(features, batches), batches) | weighted)

    def update_means(self, embeddings: Tensor, batch: Batch, head: str) -> None:
        sums, running = all_reduce_sum(self.class_sums(embeddings, batch, head)), self.means(head)
        counts = sums[:, -1:]
        rate = torch.where(running.any(1, keepdim=True), 1 - self.settings.momentum, 1.0) * (counts > 0)
        running.lerp_(sums[:, :-1] / counts.clamp(min=1), rate)

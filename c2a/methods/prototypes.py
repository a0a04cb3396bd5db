"""Methods that compare embedded patches with one vector for each class of each dataset."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.sections import Optimiser
from c2a.data.masks import VOID
from c2a.data.streams import Batch
from c2a.methods.base import Context, Method
from c2a.methods.losses import entropy, masked_mean
from c2a.models.network import Network

UNSEEN = -1e4  # leaves a softmax, without the NaN that infinity gives an entropy


class WithPrototypes(Method):
    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        width = self.settings.width
        self.embedding = nn.Conv2d(network.width, width, 1)
        for head, classes in network.classes.items():
            self.register_buffer(f"{head}_means", torch.zeros(len(classes), width))

    def param_groups(self, rates: Optimiser) -> list[dict[str, Any]]:
        return [{"params": list(self.embedding.parameters()), "lr": rates.head_lr}]

    def means(self, head: str) -> Tensor:
        """A class that has not been seen has zeros."""
        return self.get_buffer(f"{head}_means")

    @torch.no_grad()
    def class_sums(self, embeddings: Tensor, batch: Batch, head: str) -> Tensor:
        """A row for each class: the sum of its embeddings, and then their number."""
        rows = F.pad(embeddings.permute(0, 2, 3, 1).flatten(0, 2).float(), (0, 1), value=1)
        sums = rows.new_zeros(VOID + 1, rows.shape[1])
        return sums.index_add_(0, batch.on_grid(embeddings).labels.flatten(), rows)[: len(self.means(head))]

    def similarity(self, embeddings: Tensor, head: str) -> Tensor:
        means = self.means(head)
        products = F.conv2d(embeddings, F.normalize(means, dim=1)[..., None, None]).float()
        return products.masked_fill(~means.any(1)[:, None, None], UNSEEN)

    def prototype_entropy(
        self, embeddings: Tensor, batch: Batch, head: str, temperature: float = 1.0
    ) -> Tensor:
        return masked_mean(
            entropy(self.similarity(embeddings, head) / temperature), batch.on_grid(embeddings).valid
        )

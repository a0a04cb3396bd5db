"""The recommended recipe with Cluster-to-Adapt's cluster losses in several forms. It serves one study."""

from typing import Any

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from torch import Tensor, nn

from c2a.config.methods import Clustered, Recommended
from c2a.config.sections import Optimiser
from c2a.data.streams import Steps
from c2a.methods import c2a, recommended
from c2a.methods.base import Batches, Context, Losses
from c2a.methods.losses import masked_mean
from c2a.models.network import Network

IMAGES, CELLS_EACH = 50, 200


def balanced(log_p: Tensor) -> Tensor:
    """Sinkhorn's assignments, which give every cluster an equal share."""
    log_q = 2 * log_p.detach()
    for _ in range(3):
        log_q = log_q.log_softmax(0).log_softmax(1)
    return log_q.exp()


class Objective(recommended.Objective):
    def __init__(self, network: Network, context: Context) -> None:
        shared = {key: context.settings[key] for key in Recommended.model_fields}
        super().__init__(network, Context(shared, context.steps, context.pixels))
        self.own = Clustered(**context.settings)
        self.start = round(self.own.unlabelled_start * self.steps)
        self.centres = nn.Parameter(
            torch.zeros(self.own.per_class * len(network.classes["target"]), network.width)
        )
        self.register_buffer("origin", torch.zeros(network.width))

    def extra_groups(self, rates: Optimiser) -> list[dict[str, Any]]:
        return [{"params": [self.centres], "lr": rates.head_lr / 10, "weight_decay": 0.0}]

    def arrange(self, data: Steps, step: int) -> int:
        if step == self.start and self.own.cluster_weight:
            stream, cells, labels = data.streams["labelled" if self.own.seeded else "unlabelled"], [], []
            for name in stream.names[:IMAGES]:
                batch = stream.whole(name, self.device)
                maps = self.features({"image": batch})["image"]
                kept = torch.randperm(maps[0, 0].numel())[: None if self.own.seeded else CELLS_EACH]
                cells.append(maps[0].flatten(1).T[kept].float())
                labels.append(batch.on_grid(maps).labels.flatten()[kept])
            found, classes = torch.cat(cells), torch.cat(labels)
            self.get_buffer("origin").copy_(found.mean(0))
            found = found - found.mean(0)
            if self.own.seeded:
                centres = torch.stack([found[classes == index].sum(0) for index in range(len(self.centres))])
            else:
                centres = torch.from_numpy(
                    KMeans(len(self.centres), n_init=1, max_iter=20, random_state=0)
                    .fit(found)
                    .cluster_centers_
                )
            self.centres.copy_(F.normalize(centres, dim=1) * found.norm(dim=1).mean())
        return self.start if step < self.start else self.steps

    def self_training(self, batch: Any) -> Tensor:
        return super().self_training(batch) if self.own.unlabelled_weight else torch.zeros(())

    def losses(self, batches: Batches, step: int) -> Losses:
        losses = super().losses(batches, step)
        if step >= self.start and self.own.cluster_weight:
            both = {role: batches[role] for role in ("source", "unlabelled")}
            features = self.features(both)
            cells = torch.cat([maps.permute(0, 2, 3, 1).flatten(0, 2) for maps in features.values()])
            valid = torch.cat([both[role].on_grid(maps).valid.flatten() for role, maps in features.items()])
            log_p = c2a.log_assignments(cells - self.get_buffer("origin"), self.centres, self.own.temperature)
            if self.own.sinkhorn:
                loss = masked_mean(-(balanced(log_p) * log_p).sum(1), valid)
            else:
                loss = c2a.cluster_loss(log_p, valid) + c2a.kl_loss(log_p, valid)
            strength = c2a.ramp((step - self.start) / (self.steps - self.start))
            losses.segmenter["clusters"] = self.own.cluster_weight * strength * loss
        return losses

"""The recommended recipe: class-balanced losses, and self-training against heavy channel dropout."""

import torch
from torch import Tensor

from c2a.config.recommended import Recommended
from c2a.data.masks import VOID
from c2a.data.streams import Batch
from c2a.methods.base import HEAD_OF, Batches, Context, Losses
from c2a.methods.losses import confident_cross_entropy, cross_entropy
from c2a.methods.teacher import WithTeacher
from c2a.models.network import Network
from c2a.models.processes import all_reduce_sum, local_rows, world_size

SMALLEST_SHARE = 1e-4


def dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """One minus the soft overlap, averaged over the classes in the batch. It weighs them as mIoU does."""
    classes = torch.arange(logits.shape[1], device=logits.device)
    truth = labels[:, None] == classes[:, None, None]
    probabilities = logits.softmax(1) * (labels != VOID)[:, None]
    sums = [each.sum((0, 2, 3)).float() for each in (probabilities * truth, probabilities, truth)]
    overlap, predicted, true = all_reduce_sum(torch.stack(sums))
    present = true > 0
    return ((1 - 2 * overlap / (predicted + true).clamp(min=1)) * present).sum() / present.sum().clamp(min=1)


class Objective(WithTeacher):
    settings: Recommended

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        for role, pixels in context.pixels.items():
            # Added to the logits in training only, it makes rare classes learn a margin (Menon et al., 2021).
            logit_adjustment = (
                self.settings.balance * torch.tensor(pixels / pixels.sum() + SMALLEST_SHARE).log()
            )
            self.register_buffer(
                f"{role}_logit_adjustment", logit_adjustment.float()[:, None, None], persistent=False
            )

    def losses(self, batches: Batches, step: int) -> Losses:
        terms = self.supervised("labelled", batches["labelled"], 1.0)
        if "source" in batches:
            terms |= self.supervised("source", batches["source"], self.settings.source_weight)
        if "unlabelled" in batches and step >= self.settings.unlabelled_start * self.steps:
            terms["unlabelled"] = self.settings.unlabelled_weight * self.self_training(batches["unlabelled"])
        return Losses(terms)

    def noisy_logits(self, maps: Tensor, dropout: float, head: str, size: torch.Size) -> Tensor:
        draws = torch.rand(world_size() * len(maps), maps.shape[1], 1, 1, device=maps.device)[
            local_rows(len(maps))
        ]
        kept = (draws >= dropout).to(maps.dtype) / (1 - dropout)
        return self.network.logits(self.network.neck(maps * kept), head, size)

    def supervised(self, role: str, batch: Batch, weight: float) -> dict[str, Tensor]:
        head = HEAD_OF[role]
        logits = self.noisy_logits(self.encode(batch), self.settings.dropout, head, batch.size)
        terms = {
            head: weight * cross_entropy(logits + self.get_buffer(f"{role}_logit_adjustment"), batch.labels)
        }
        if self.settings.dice_weight:
            terms[f"{head} dice"] = weight * self.settings.dice_weight * dice_loss(logits, batch.labels)
        return terms

    def self_training(self, batch: Batch) -> Tensor:
        maps = self.encode(batch)
        confidence, labels = self.pseudo_labels(maps, batch.size)
        logits = self.noisy_logits(maps, self.settings.unlabelled_dropout, "target", batch.size)
        return confident_cross_entropy(logits, labels, confidence >= self.settings.confidence, batch.valid)

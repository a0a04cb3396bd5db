"""The recommended recipe: class-balanced losses on a coarse head and on a detail branch."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.config.recommended import Recommended
from c2a.config.sections import Model, Optimiser
from c2a.data.label_statistics import LabelStatistics
from c2a.data.masks import PADDING, VOID
from c2a.data.streams import Batch
from c2a.methods.base import HEAD_OF, Batches, Context, Losses
from c2a.methods.losses import confident_cross_entropy, cross_entropy, masked_mean
from c2a.methods.teacher import WithTeacher
from c2a.models.network import Network
from c2a.models.processes import all_reduce_sum, local_rows, world_size

SMALLEST_SHARE = 1e-4
DETAIL_RATE = 2.5  # times the heads'
CENTRED_BALANCE = 0.3  # of `balance`: crops that are centred on classes do most of the balancing themselves
CRF_START, CRF_REACH, CRF_OFFSETS, CRF_COLOUR_SCALE = 0.1, 6, 4, 0.5


def dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """One minus the soft overlap, averaged over the classes in the batch. It weighs them as mIoU does."""
    classes = torch.arange(logits.shape[1], device=logits.device)
    truth = labels[:, None] == classes[:, None, None]
    probabilities = logits.softmax(1) * (labels != VOID)[:, None]
    sums = [each.sum((0, 2, 3)).float() for each in (probabilities * truth, probabilities, truth)]
    overlap, predicted, true = all_reduce_sum(torch.stack(sums))
    present = true > 0
    return ((1 - 2 * overlap / (predicted + true).clamp(min=1)) * present).sum() / present.sum().clamp(min=1)


def crf_loss(logits: Tensor, colours: Tensor, valid: Tensor) -> Tensor:
    """Nearby pixels of like colour should agree (Tang et al., 2018). It moves boundaries to the edges."""
    probabilities, terms = logits.softmax(1), []
    colours = F.avg_pool2d(colours.contiguous(), 3, 1, 1, count_include_pad=False)
    height, width = valid.shape[-2:]

    def shifted(maps: Tensor, down: int, across: int) -> Tensor:
        return maps.narrow(-2, CRF_REACH + down, height - 2 * CRF_REACH).narrow(
            -1, CRF_REACH + across, width - 2 * CRF_REACH
        )

    for offset in torch.randint(-CRF_REACH, CRF_REACH + 1, (CRF_OFFSETS, 2)).tolist():
        distance = (shifted(colours, 0, 0) - shifted(colours, *offset)).square().mean(1)
        agreement = (shifted(probabilities, 0, 0) * shifted(probabilities, *offset)).sum(1)
        affinity = (distance / (-2 * CRF_COLOUR_SCALE**2)).exp()
        terms.append(masked_mean(affinity * (1 - agreement), shifted(valid, 0, 0) & shifted(valid, *offset)))
    return torch.stack(terms).mean()


def kept(shape: tuple[int, ...], rate: float, maps: Tensor) -> Tensor:
    """A dropout mask that is the same whether the batch lies on one process or on several."""
    draws = torch.rand(world_size() * len(maps), *shape, device=maps.device)[local_rows(len(maps))]
    return (draws >= rate).to(maps.dtype)


class Objective(WithTeacher):
    settings: Recommended
    warmup = 12

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        self.labels = context.labels
        for role, pixels in context.pixels.items():
            # Added to the logits in training only, it makes rare classes learn a margin (Menon et al., 2021).
            adjustment = self.settings.balance * torch.tensor(pixels / pixels.sum() + SMALLEST_SHARE).log()
            self.register_buffer(f"{role}_adjustment", adjustment.float()[:, None, None], persistent=False)

    @staticmethod
    def choose_model(model: Model, labels: LabelStatistics) -> Model:
        """Early blocks know textures. They help from above and under a microscope, and mislead in scenes."""
        return model.model_copy(update={"blocks": min(model.blocks, 2)}) if labels.upright else model

    def param_groups(self, rates: Optimiser) -> list[dict[str, Any]]:
        detail = self.network.detail
        return [{"params": list(detail.parameters()), "lr": DETAIL_RATE * rates.head_lr}] if detail else []

    def losses(self, batches: Batches, step: int) -> Losses:
        terms = self.supervised("labelled", batches["labelled"], step)
        if "source" in batches:
            source = self.supervised("source", batches["source"], step)
            terms |= {name: self.settings.source_weight * term for name, term in source.items()}
        if "unlabelled" in batches and step >= self.settings.unlabelled_start * self.steps:
            terms["unlabelled"] = self.settings.unlabelled_weight * self.self_training(batches["unlabelled"])
        return Losses(terms)

    def noisy_features(self, maps: Tensor, dropout: float) -> Tensor:
        """Dropping patches makes the head learn from their neighbours too."""
        channels = kept((maps.shape[1], 1, 1), dropout, maps) / (1 - dropout)
        patches = kept((1, *maps.shape[2:]), self.settings.patch_dropout, maps)
        return self.network.neck((maps * channels).mul_(patches))

    def balanced(self, name: str, logits: Tensor, labels: Tensor, adjustment: Tensor) -> dict[str, Tensor]:
        terms = {name: cross_entropy(logits + adjustment, labels)}
        if self.settings.dice_weight:
            terms[f"{name} dice"] = self.settings.dice_weight * dice_loss(logits, labels)
        return terms

    def supervised(self, role: str, batch: Batch, step: int) -> dict[str, Tensor]:
        features = self.noisy_features(self.encode(batch), self.settings.dropout)
        logits, adjustment = (
            self.network.logits(features, HEAD_OF[role]),
            self.get_buffer(f"{role}_adjustment"),
        )
        resized = (
            logits if logits.shape[-2:] == batch.size else F.interpolate(logits, batch.size, mode="bilinear")
        )
        terms = self.balanced(HEAD_OF[role], resized, batch.labels, adjustment)
        if role == "labelled" and self.network.detail:
            terms |= self.detailed(batch, self.network.detail.guide(features, logits.detach()), step)
        return terms

    def detailed(self, batch: Batch, guide: Tensor, step: int) -> dict[str, Tensor]:
        branch, pixels, masks = self.network.detail, batch.detail_pixels, batch.detail_masks
        assert branch and self.labels and pixels is not None and masks is not None
        logits = branch(pixels, guide, batch.detail_grid)
        adjustment = self.get_buffer("labelled_adjustment") * (
            CENTRED_BALANCE if self.labels.thin_classes else 1
        )
        terms = self.balanced("detail", logits, Batch(pixels, masks).labels, adjustment)
        if self.labels.sparse and self.settings.crf_weight and step >= CRF_START * self.steps:
            terms["crf"] = self.settings.crf_weight * crf_loss(logits, pixels / branch.std, masks != PADDING)
        return terms

    def self_training(self, batch: Batch) -> Tensor:
        maps = self.encode(batch)
        confidence, labels = self.pseudo_labels(maps, batch.size)
        features = self.noisy_features(maps, self.settings.unlabelled_dropout)
        logits = self.network.logits(features, "target", batch.size)
        return confident_cross_entropy(logits, labels, confidence >= self.settings.confidence, batch.valid)

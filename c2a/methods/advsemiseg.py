"""Adversarial semi-supervised segmentation (Hung et al., 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.config.methods import AdvSemiSeg
from c2a.data.masks import VOID
from c2a.methods.base import Batches, Context, Losses, Method
from c2a.methods.losses import cross_entropy, masked_mean
from c2a.models.discriminators import patch_discriminator
from c2a.models.network import Network


class Objective(Method):
    settings: AdvSemiSeg

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        self.discriminator = patch_discriminator(len(network.classes["target"]))
        self.discriminator_lr = self.settings.discriminator_lr

    def looks_true(self, maps: Tensor) -> Tensor:
        assert self.discriminator
        return F.interpolate(self.discriminator(maps), maps.shape[-2:], mode="bilinear")[:, 0]

    def losses(self, batches: Batches, step: int) -> Losses:
        settings, labels, unlabelled = self.settings, batches["labelled"].labels, batches["unlabelled"]
        features = self.features(batches)
        logits = {
            role: self.network.logits(maps, "target", unlabelled.size) for role, maps in features.items()
        }
        classes = torch.arange(logits["labelled"].shape[1], device=labels.device)
        on_truth = self.looks_true((labels[:, None] == classes[:, None, None]).float())
        on_labelled, on_unlabelled = (
            self.looks_true(logits[r].softmax(1)) for r in ("labelled", "unlabelled")
        )
        known = labels != VOID
        terms = {
            "target": cross_entropy(logits["labelled"], labels),
            "adversarial": settings.lambda_adv * masked_mean(F.softplus(-on_labelled), known),
            "unlabelled adversarial": settings.lambda_unlabelled
            * masked_mean(F.softplus(-on_unlabelled), unlabelled.valid),
        }
        if step >= settings.semi_start * self.steps:
            trusted = (on_unlabelled.sigmoid() >= settings.threshold) & unlabelled.valid
            pseudo_labels = logits["unlabelled"].max(1).indices.masked_fill(~trusted, VOID)
            terms["unlabelled"] = settings.lambda_semi * cross_entropy(logits["unlabelled"], pseudo_labels)
        return Losses(
            terms, {"discriminator": masked_mean(F.softplus(on_labelled) + F.softplus(-on_truth), known)}
        )

"""Cluster-to-Adapt (Kalluri and Chandraker, 2022)."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.methods import ClusterToAdapt
from c2a.config.sections import Optimiser
from c2a.methods.base import Batches, Context, Losses, Method, supervised_losses
from c2a.methods.losses import masked_mean
from c2a.models.discriminators import patch_discriminator
from c2a.models.network import Network
from c2a.models.processes import all_reduce_sum


def ramp(progress: float) -> float:
    return 2 / (1 + math.exp(-10 * progress)) - 1


def log_assignments(embeddings: Tensor, centres: Tensor, temperature: float) -> Tensor:
    return (F.normalize(embeddings, dim=1) @ F.normalize(centres, dim=1).T / temperature).log_softmax(1)


def cluster_loss(log_p: Tensor, valid: Tensor) -> Tensor:
    return masked_mean(-log_p.max(1).values, valid)


def mean_row(rows: Tensor, valid: Tensor) -> Tensor:
    return all_reduce_sum((rows * valid[:, None]).sum(0)) / all_reduce_sum(valid.sum()).clamp(min=1)


def kl_loss(log_p: Tensor, valid: Tensor, frequency: Tensor) -> Tensor:
    with torch.no_grad():
        log_q = (2 * log_p - frequency.clamp(min=1e-30).log()).log_softmax(1)
    return masked_mean((log_q.exp() * (log_q - log_p)).sum(1), valid)


class Objective(Method):
    settings: ClusterToAdapt
    frequency: Tensor

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        weight, bias, centres = (
            torch.tensor(context.centres[name]) for name in ("weight", "bias", "centres")
        )
        self.projection = nn.Conv2d(network.width, len(weight), 1)
        self.projection.load_state_dict({"weight": weight[..., None, None], "bias": bias})
        self.centres = nn.Parameter(centres)
        self.register_buffer("frequency", torch.zeros(len(centres)))  # only its proportions matter
        self.discriminator = patch_discriminator(len(network.classes["source"]))
        self.discriminator_lr = self.settings.discriminator_lr

    def param_groups(self, rates: Optimiser) -> list[dict[str, Any]]:
        return [
            {"params": list(self.projection.parameters()), "lr": rates.lr * self.settings.projection_rate},
            {"params": [self.centres], "lr": rates.lr * self.settings.centre_rate, "weight_decay": 0.0},
        ]

    def artifacts(self) -> dict[str, Tensor]:
        return {**self.projection.state_dict(), "centres": self.centres.detach()}

    def losses(self, batches: Batches, step: int) -> Losses:
        features = self.features(batches)
        logits = self.labelled_logits(features, batches)
        losses = Losses(supervised_losses(logits, batches))
        if "bridge" in batches:
            self.align(logits["source"], features["bridge"], losses)
        domains = ("bridge" if "bridge" in batches else "source", "unlabelled")
        self.cluster({role: features[role] for role in domains}, batches, ramp(step / self.steps), losses)
        return losses

    def align(self, source_logits: Tensor, bridge_features: Tensor, losses: Losses) -> None:
        assert self.discriminator
        bridge_logits = self.network.logits(bridge_features, "source", source_logits.shape[-2:])
        # One pass over the bridge serves both losses, as each reaches only its own optimiser's parameters.
        on_bridge = self.discriminator(bridge_logits.softmax(1))
        on_source = self.discriminator(source_logits.detach().softmax(1))
        losses.segmenter["adversarial"] = self.settings.lambda_adv * on_bridge.square().mean()
        losses.discriminator["discriminator"] = on_source.square().mean() + (on_bridge - 1).square().mean()

    def cluster(self, features: dict[str, Tensor], batches: Batches, strength: float, losses: Losses) -> None:
        log_p, valid = {}, {}
        for role, maps in features.items():
            embeddings = self.projection(maps).permute(0, 2, 3, 1).flatten(0, 2).float()
            valid[role] = batches[role].on_grid(maps).valid.flatten().float()
            # In float32, because the assignments differ only in their third digit.
            with torch.autocast(embeddings.device.type, enabled=False):
                log_p[role] = log_assignments(embeddings, self.centres, self.settings.temperature)
            counts = all_reduce_sum(
                embeddings.new_zeros(len(self.centres)).index_add_(0, log_p[role].argmax(1), valid[role])
            )
            losses.shares["target" if role == "unlabelled" else role] = counts / counts.sum().clamp(min=1)
        together = torch.cat(list(log_p.values())), torch.cat(list(valid.values()))
        with torch.no_grad():
            self.frequency.lerp_(
                mean_row(together[0].exp(), together[1]), 1 - self.settings.frequency_momentum
            )
        weight = self.settings.lambda_c * strength
        losses.segmenter["cluster"] = weight * self.settings.cluster_weight * cluster_loss(*together)
        losses.segmenter["kl"] = weight * self.settings.kl_weight * kl_loss(*together, self.frequency)

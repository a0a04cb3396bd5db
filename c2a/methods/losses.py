"""Losses that several methods use. A mean over some of the pixels spans all processes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.data.masks import VOID
from c2a.models.processes import all_reduce_sum


def ratio(summed: Tensor, count: Tensor) -> Tensor:
    """A mean that is zero over nothing."""
    summed, count = all_reduce_sum(torch.stack([summed.float(), count.float()]))
    return summed / count.clamp(min=1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Without indexing, which would make the host wait for the GPU."""
    return ratio((values * mask).sum(), mask.sum())


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return ratio(F.cross_entropy(logits, labels, ignore_index=VOID, reduction="sum"), (labels != VOID).sum())


def pixel_ce(logits: Tensor, labels: Tensor) -> Tensor:
    """Each pixel's cross-entropy, and zero on void."""
    return F.cross_entropy(logits, labels, ignore_index=VOID, reduction="none")


def confident_cross_entropy(logits: Tensor, labels: Tensor, confident: Tensor, valid: Tensor) -> Tensor:
    """Against pseudo-labels. Unsure pixels count as zero, so the loss grows as the teacher does."""
    return masked_mean(pixel_ce(logits, labels) * confident, valid)


def entropy(logits: Tensor) -> Tensor:
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1)


def domain_loss(on_source: Tensor, on_target: Tensor) -> Tensor:
    """Binary cross-entropy of a discriminator that should say 0 for the source and 1 for the target."""
    return F.softplus(on_source).mean() + F.softplus(-on_target).mean()


def pixadv_weights(logits: Tensor, labels: Tensor) -> Tensor:
    """High where the network is wrong and the class is rare in its image."""
    flat = labels.flatten(1)
    shares = torch.zeros(len(flat), VOID + 1, device=flat.device).scatter_add_(
        1, flat, torch.ones_like(flat).float()
    )
    balance = 1 - shares.gather(1, flat).view_as(labels) / flat.shape[1]
    return pixel_ce(logits.detach(), labels) * balance


def pixadv_loss(logits: Tensor, labels: Tensor, domain_logits: Tensor) -> Tensor:
    return (pixadv_weights(logits, labels) * F.softplus(domain_logits[:, 0])).mean()

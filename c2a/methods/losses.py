"""Losses that several methods use."""

import torch.nn.functional as F
from torch import Tensor

from c2a.data.masks import VOID


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over labelled pixels, and zero where there are none."""
    total = F.cross_entropy(logits, labels, ignore_index=VOID, reduction="sum")
    return total / (labels != VOID).sum().clamp(min=1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Without indexing, which would make the host wait for the GPU."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def confident_cross_entropy(logits: Tensor, labels: Tensor, confident: Tensor, valid: Tensor) -> Tensor:
    """Against pseudo-labels. Unsure pixels count as zero, so the loss grows as the teacher does."""
    return masked_mean(F.cross_entropy(logits, labels, reduction="none") * confident, valid)

"""Brings the weights of older model files to the present format."""

import itertools

import torch
from torch import Tensor, nn

from c2a.hashing import digest
from c2a.models.network import Network


def from_format_1(weights: dict[str, Tensor], network: Network) -> dict[str, Tensor]:
    """Format 1 named each head by a hash of its classes, and kept batch norm as a scale and a shift."""
    renamed = {"encoder.deviation": "encoder.std"}
    renamed |= {f"heads.{digest(network.classes[role])}.": f"heads.{role}." for role in network.heads}
    for old, new in renamed.items():
        weights = {name.replace(old, new): values for name, values in weights.items()}
    for prefix, parent in network.named_modules():
        for (conv, _), (name, norm) in itertools.pairwise(parent.named_children()):
            if isinstance(norm, nn.BatchNorm2d) and f"{prefix}.{conv}.scale" in weights:
                scale = weights.pop(f"{prefix}.{conv}.scale").flatten()
                unfolded = {
                    "weight": scale,
                    "bias": weights.pop(f"{prefix}.{conv}.shift"),
                    "running_mean": torch.zeros_like(scale),
                    "running_var": torch.full_like(scale, 1 - norm.eps),
                    "num_batches_tracked": torch.tensor(0),
                }
                weights |= {f"{prefix}.{name}.{key}": values for key, values in unfolded.items()}
    return weights

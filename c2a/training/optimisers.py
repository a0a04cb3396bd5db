"""A method's optimisers and their schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from c2a.config.sections import Optimiser
from c2a.methods.base import Method


def trainable(parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
    return [parameter for parameter in parameters if parameter.requires_grad]


def build_optimisers(method: Method, settings: Optimiser) -> dict[str, torch.optim.Optimizer]:
    network = method.network
    groups: list[dict[str, Any]] = [
        {"params": trainable(network.encoder.parameters()), "lr": settings.lr},
        {"params": [*network.neck.parameters(), *network.heads.parameters()], "lr": settings.head_lr},
        *method.param_groups(settings),
    ]
    common: dict[str, Any] = {"weight_decay": settings.weight_decay, "fused": True}
    optimisers: dict[str, torch.optim.Optimizer] = {
        "segmenter": torch.optim.SGD(groups, momentum=settings.momentum, **common)
        if settings.name == "sgd"
        else torch.optim.AdamW(groups, betas=(settings.momentum, 0.999), **common)
    }
    if method.discriminator:
        optimisers["discriminator"] = torch.optim.Adam(
            method.discriminator.parameters(), method.discriminator_lr, betas=(0.9, 0.99), fused=True
        )
    for optimiser in optimisers.values():
        for group in optimiser.param_groups:
            group["initial_lr"] = group["lr"]
    return optimisers


def rate_factor(step: int, steps: int, warmup: int) -> float:
    return min(1, (step + 1) / (warmup + 1)) * (1 - step / steps) ** 0.9

"""Lets similar patches vote on each other's class, wherever in the image they lie."""

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE, WEIGHT = 0.1, 0.65


def vote(probabilities: Tensor, maps: Tensor) -> Tensor:
    """Both are 1 x channels x rows x columns. `maps` are those of the encoder's last block."""
    patches = maps[0].flatten(1).T.float()
    patches = F.normalize(patches - patches.mean(0), dim=1)
    indices = torch.arange(patches.shape[0], device=patches.device)
    similarity = (patches @ patches.T / TEMPERATURE).masked_fill(indices[:, None] == indices, -1e4)
    own = F.interpolate(probabilities, maps.shape[-2:], mode="bilinear")
    votes = (own.flatten(2) @ similarity.softmax(1).T).view_as(own)
    return (1 - WEIGHT) * probabilities + WEIGHT * F.interpolate(
        votes, probabilities.shape[-2:], mode="bilinear"
    )

"""Moves class boundaries to colour edges: each pixel averages its neighbours of similar colour."""

import torch
import torch.nn.functional as F
from torch import Tensor

DISTANCES = (1, 3, 8)
ROUNDS = 5
COLOUR_SCALE = 0.02 * 255
STEPS = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
OFFSETS = [
    (0, 0),
    *((down * distance, across * distance) for distance in DISTANCES for down, across in STEPS),
]


def neighbours(maps: Tensor) -> list[Tensor]:
    margin, (height, width) = max(DISTANCES), maps.shape[-2:]
    padded = F.pad(maps, [margin] * 4, mode="replicate")
    return [
        padded.narrow(-2, margin + down, height).narrow(-1, margin + across, width)
        for down, across in OFFSETS
    ]


def refine(probabilities: Tensor, image: Tensor) -> Tensor:
    """Both are 1 x channels x height x width, of one size."""
    differences = torch.stack([(other - image).abs().mean(1, keepdim=True) for other in neighbours(image)])
    weights = (-differences / COLOUR_SCALE).softmax(0)
    for _ in range(ROUNDS):
        others, probabilities = neighbours(probabilities), torch.zeros_like(probabilities)
        for other, weight in zip(others, weights, strict=True):
            probabilities.addcmul_(other, weight)
    return probabilities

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
    """The maps shifted by each offset, along a first axis that is cut into groups."""
    margin, (height, width) = max(DISTANCES), maps.shape[-2:]
    padded = F.pad(maps, [margin] * 4, mode="replicate")
    if torch.compiler.is_exporting():  # one gather is slower to run than views are, but far quicker to export
        downs, acrosses = margin + torch.tensor(OFFSETS).T[..., None, None]
        places = (
            (downs + torch.arange(height)[:, None]) * (width + 2 * margin) + acrosses + torch.arange(width)
        )
        return [padded.flatten(2)[0][:, places].transpose(0, 1)]
    return [
        padded.narrow(-2, margin + down, height).narrow(-1, margin + across, width)
        for down, across in OFFSETS
    ]


def refine(probabilities: Tensor, image: Tensor) -> Tensor:
    """Both are 1 x channels x height x width, of one size."""
    differences = [(group - image).abs().mean(1, keepdim=True) for group in neighbours(image)]
    weights = (torch.cat(differences) / -COLOUR_SCALE).softmax(0).chunk(len(differences))
    for _ in range(ROUNDS):
        first, *others = neighbours(probabilities)
        probabilities = (first * weights[0]).sum(0, keepdim=True)
        for other, weight in zip(others, weights[1:], strict=True):
            probabilities.addcmul_(other, weight)
    return probabilities

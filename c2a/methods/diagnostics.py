"""What a method saw in an image: its clusters, or where the PixAdv loss would press."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from c2a.methods.losses import pixadv_weights


class Clusters:
    def __init__(self, path: Path) -> None:
        self.weights = load_file(path)
        self.count = len(self.weights["centres"])

    def assign(self, features: Tensor, size: Sequence[int]) -> np.ndarray:
        weight, bias, centres = (
            self.weights[name].to(features.device) for name in ("weight", "bias", "centres")
        )
        embeddings = F.conv2d(features.float(), weight, bias)
        nearest = F.conv2d(embeddings, F.normalize(centres, dim=1)[..., None, None]).argmax(1, keepdim=True)
        return F.interpolate(nearest.float(), tuple(size), mode="nearest-exact")[0, 0].short().cpu().numpy()


def pixadv_map(probabilities: Tensor, truth: np.ndarray) -> np.ndarray:
    """The weights S B, with the image's highest as 255."""
    logits = F.interpolate(probabilities.cpu(), truth.shape, mode="bilinear").clamp(min=1e-12).log()
    weights = pixadv_weights(logits, torch.from_numpy(truth).long()[None])[0]
    return (255 * weights / weights.max().clamp(min=1e-12)).byte().numpy()

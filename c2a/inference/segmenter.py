"""From an image to a mask. `predict` and `evaluate` both come through here."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.data.images import rescale
from c2a.data.views import render_view
from c2a.errors import UserError
from c2a.inference.maps import Mapper
from c2a.inference.refine import refine
from c2a.models.file import load_model
from c2a.models.hardware import autocast


class Segmenter:
    def __init__(self, path: Path) -> None:
        self.path = path
        network, self.description = load_model(path)
        if not self.description.colours:
            raise UserError(f"{path} holds only pretrained weights. Use a model from results/train.")
        self.classes = self.description.classes["target"]
        self.colours = self.description.colours
        self.views = ["", ".flip"] if self.description.predict.flip else [""]
        self.mapper = Mapper(network.encoder, self.description.precision)
        self.network = network.place(self.mapper.device)

    def predict(self, image: np.ndarray) -> np.ndarray:
        return self.label(rescale(image, self.description.model.short_side), image.shape[:2])

    def label(self, image: np.ndarray, size: Sequence[int], maps: list[Tensor] | None = None) -> np.ndarray:
        """A mask of `size` for an image at training scale. `maps` are its views' cached maps."""
        maps = maps or [self.mapper(render_view(image, view)) for view in self.views]
        probabilities = self.probabilities(maps[0])
        if maps[1:]:
            probabilities = (probabilities + self.probabilities(maps[1]).flip(-1)) / 2
        if self.description.predict.refine:
            # Half size costs a quarter, and scores the same.
            half = [(side + 1) // 2 for side in image.shape[:2]]
            pixels = (
                torch.from_numpy(image).to(probabilities.device).permute(2, 0, 1)[None].contiguous().float()
            )
            guide, coarse = (F.interpolate(each, half, mode="bilinear") for each in (pixels, probabilities))
            probabilities = refine(coarse, guide)
        return most_likely(probabilities, size).cpu().numpy()

    @torch.no_grad()
    def probabilities(self, maps: Tensor) -> Tensor:
        device, network = self.mapper.device, self.network
        with autocast(self.description.precision, device):
            features = network.neck(network.encode(maps.to(device).permute(2, 0, 1)[None]))
            return network.logits(features, "target").softmax(1)


def most_likely(probabilities: Tensor, size: Sequence[int]) -> Tensor:
    """Enlarges one class at a time, so that memory does not grow with their number."""
    labels = probabilities.new_zeros(tuple(size), dtype=torch.uint8)
    best = probabilities.new_zeros(tuple(size))
    for index, plane in enumerate(probabilities.split(1, dim=1)):
        plane = F.interpolate(plane, tuple(size), mode="bilinear")[0, 0]
        torch.maximum(labels, (plane > best).to(torch.uint8).mul_(index), out=labels)
        torch.maximum(best, plane, out=best)
    return labels

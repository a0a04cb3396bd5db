"""From an image to a mask. `predict`, `evaluate` and the Python API all come through here."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from c2a.config.sections import Precision, Predict
from c2a.data.images import as_rgb
from c2a.data.scale import resize, scaled_size
from c2a.data.views import render_view
from c2a.errors import UserError
from c2a.inference.enlarge import most_likely
from c2a.inference.maps import Mapper
from c2a.inference.refine import refine
from c2a.inference.tiles import blended
from c2a.models.file import load_model
from c2a.models.hardware import autocast
from c2a.models.network import in_compute_type

SHRINK = 2  # probabilities at half size cost a quarter, and score the same


class Segmenter:
    """A trained model. `classes` and `colours` are in the order of the masks' values."""

    def __init__(
        self,
        path: Path,
        precision: Precision | None = None,
        predict: Predict | None = None,
        colours: list[str] | None = None,
    ) -> None:
        """`precision`, `predict` and `colours` replace what the file says."""
        self.path = path
        network, self.description = load_model(path)
        self.description.predict = predict or self.description.predict
        self.description.colours = colours or self.description.colours
        if not self.description.colours:
            raise UserError(f"{path} holds only pretrained weights. Use a model from results/train.")
        self.classes = self.description.classes["target"]
        self.colours = self.description.colours
        self.views = ["", ".flip"] if self.description.predict.flip else [""]
        self.mapper = Mapper(network.encoder, precision or self.description.precision)
        self.network = network.place(self.mapper.device)

    def predict(
        self, image: str | os.PathLike[str] | Image.Image | np.ndarray, fit: bool = False
    ) -> np.ndarray:
        """Each pixel's class index, as height x width uint8.

        An image much larger than the labelled ones is read in tiles at their scale. `fit` shrinks it instead.
        """
        pixels, description, tiling = as_rgb(image), self.description, self.mapper.tiling
        size = scaled_size(
            pixels.shape, description.model.short_side, None if fit else description.largest_side
        )
        if not tiling.cuts(size):
            return self.label(resize(pixels, size), pixels.shape[:2])
        height, width = halved(size)
        bands = blended(pixels, (height * SHRINK, width * SHRINK), self.tile, tiling, SHRINK)
        return most_likely(bands, height, pixels.shape[:2])

    def label(self, image: np.ndarray, size: Sequence[int], maps: list[Tensor] | None = None) -> np.ndarray:
        """A mask of `size` for one tile at training scale. `maps` are its views' maps, if they are known."""
        probabilities = self.tile(image, maps)
        return most_likely([probabilities], probabilities.shape[1], size)

    def maps(self, image: np.ndarray) -> list[Tensor]:
        return [self.mapper(render_view(image, view)) for view in self.views]

    def tile(self, image: np.ndarray, maps: list[Tensor] | None = None) -> Tensor:
        pixels = torch.from_numpy(image).to(self.mapper.device).permute(2, 0, 1)[None]
        return self.combine(pixels, [self.probabilities(each) for each in maps or self.maps(image)])[0]

    def combine(self, pixels: Tensor, views: Sequence[Tensor]) -> Tensor:
        """The views' probabilities as one, at half the pixels' size."""
        half = halved(pixels.shape[-2:])
        mean = (views[0] + views[1].flip(-1)) / 2 if views[1:] else views[0]
        probabilities = F.interpolate(mean, half, mode="bilinear")
        if not self.description.predict.refine:
            return probabilities
        return refine(probabilities, F.interpolate(pixels.contiguous().float(), half, mode="bilinear"))

    @torch.no_grad()
    def features(self, maps: Tensor) -> Tensor:
        with autocast(self.mapper.precision, self.mapper.device):
            return self.network.neck(in_compute_type(maps.to(self.mapper.device).permute(2, 0, 1)[None]))

    @torch.no_grad()
    def probabilities(self, maps: Tensor) -> Tensor:
        features = self.features(maps)
        with autocast(self.mapper.precision, self.mapper.device):
            return self.network.logits(features, "target").softmax(1)


def halved(size: Sequence[int]) -> list[int]:
    return [(side + 1) // SHRINK for side in size]

"""From an image to a mask. `predict`, `evaluate` and the Python API all come through here."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from c2a.config.sections import Precision, Predict
from c2a.data.images import as_rgb
from c2a.data.intensity import Intensity
from c2a.data.scale import detail_size, is_mosaic, resize, scaled_size
from c2a.data.views import render_view
from c2a.errors import UserError
from c2a.inference.detail import detailed
from c2a.inference.enlarge import Rows, enlarged, most_likely
from c2a.inference.maps import Mapper
from c2a.inference.refine import refine
from c2a.inference.tiles import blended
from c2a.inference.voting import vote
from c2a.models.device import to_device
from c2a.models.file import Description, load_model
from c2a.models.network import Network
from c2a.models.precision import autocast

REFINED_WEIGHT = 3  # against the detail branch's own probabilities, which keep the edges that it is sure of
GivenImage = str | os.PathLike[str] | Image.Image | np.ndarray


class CoarseGrid(NamedTuple):
    """The coarse result has `points` for every `unit` pixels, after `rounding` more pixels are added."""

    unit: int
    points: int
    rounding: int

    def units(self, size: Sequence[int]) -> list[int]:
        return [(side + self.rounding) // self.unit for side in size]


HALVED = CoarseGrid(2, 1, 1)  # probabilities at half size cost a quarter, and score the same


class Segmenter:
    """A trained model. `classes` and `colours` are in the order of the masks' values."""

    def __init__(self, network: Network, description: Description) -> None:
        """Takes the network over."""
        self.description, self.colours = description, description.colours
        self.classes = network.classes["target"]
        self.intensity = Intensity(description.bands, description.range)
        self.background = description.background
        self.views = ["", ".flip"] if description.predict.flip else [""]
        self.refines = description.predict.refine and not description.thin_classes
        self.mapper = Mapper(network.encoder, description.precision, description.format == 1)
        self.network = network.place(self.mapper.device)
        stride = network.encoder.stride
        rounding = stride // 2 if network.encoder.is_transformer else stride - 1
        self.grid = CoarseGrid(stride, 2, rounding) if network.detail else HALVED

    @classmethod
    def load(
        cls,
        path: Path,
        precision: Precision | None = None,
        predict: Predict | None = None,
        colours: list[str] | None = None,
    ) -> Self:
        """`precision`, `predict` and `colours` replace what the file says."""
        network, description = load_model(path)
        description.precision = precision or description.precision
        description.predict = predict or description.predict
        description.colours = colours or description.colours
        if not description.colours:
            raise UserError(f"{path} holds only pretrained weights. Use a model from results/train.")
        return cls(network, description)

    def predict(self, image: GivenImage, fit: bool = False) -> np.ndarray:
        """Each pixel's class index, as height x width uint8.

        An image much larger than the labelled ones is read in tiles at their scale. `fit` shrinks it instead.
        """
        return self.predict_rgb(as_rgb(image, self.intensity), fit)

    def probabilities(self, image: GivenImage, fit: bool = False) -> np.ndarray:
        """Each class's probability, as classes x height x width float32."""
        return np.concatenate(list(self.probability_bands(as_rgb(image, self.intensity), fit)), 1)

    def predict_rgb(
        self, pixels: np.ndarray, fit: bool = False, maps: list[Tensor] | None = None
    ) -> np.ndarray:
        """For 8-bit RGB that needs no more scaling. `maps` are its views' maps, if they are known."""
        return most_likely(self.bands(pixels, fit, maps))

    def probability_bands(
        self, pixels: np.ndarray, fit: bool = False, maps: list[Tensor] | None = None
    ) -> Iterator[np.ndarray]:
        return (band.cpu().numpy() for band in self.bands(pixels, fit, maps))

    def encoded_size(self, shape: Sequence[int], fit: bool = False) -> list[int]:
        description = self.description
        return scaled_size(shape, description.model.short_side, None if fit else description.largest_side)

    def detail_size(self, shape: Sequence[int], fit: bool) -> list[int]:
        description, scale = self.description, self.description.detail_scale or 0
        side = description.labelled_side or min(shape[:2])
        if is_mosaic(shape, side) and (fit or not description.predict.keep_scale):
            scale *= side / min(shape[:2])
        return detail_size(shape, self.encoded_size(shape, fit), scale)

    def bands(self, pixels: np.ndarray, fit: bool, maps: list[Tensor] | None = None) -> Iterator[Tensor]:
        """Probabilities at the image's size, as classes x rows x width from top to bottom."""
        size, grid, tiling = self.encoded_size(pixels.shape, fit), self.grid, self.mapper.tiling
        units = grid.units(size)
        height = units[0] * grid.points
        if tiling.cuts(size):
            whole_units = [count * grid.unit for count in units]
            bands = blended(pixels, whole_units, self.tile, tiling, grid.unit // grid.points)
        else:
            bands = iter([self.tile(resize(pixels, size), maps)])
        if self.network.detail:
            sharp = resize(pixels, self.detail_size(pixels.shape, fit))
            bands = detailed(sharp, Rows(bands, height), len(self.classes), self.detail_tile)
            if sharp is pixels:
                return bands
            height = len(sharp)
        return enlarged(bands, height, pixels.shape[:2])

    def batch_maps(self, images: list[np.ndarray], fit: bool = False) -> list[list[Tensor] | None]:
        """Each view's maps, for images of one size. Those that are read in tiles have none."""
        if self.mapper.tiling.cuts(size := self.encoded_size(images[0].shape, fit)):
            return [None] * len(images)
        return [list(each) for each in zip(*self.maps([resize(each, size) for each in images]), strict=True)]

    def maps(self, images: list[np.ndarray]) -> list[Tensor]:
        return [self.mapper.whole([render_view(image, view) for image in images]) for view in self.views]

    @torch.no_grad()
    def tile(self, image: np.ndarray, maps: list[Tensor] | None = None) -> Tensor:
        """The coarse result for an image at the encoder's scale, as channels x rows x columns."""
        maps = maps or [view[0] for view in self.maps([image])]
        return self.coarse(self.batch_of(image), list(map(self.batch_of, maps)))[0]

    def coarse(self, pixels: Tensor, views: Sequence[Tensor]) -> Tensor:
        """From each view's maps to the detail branch's guide or, without one, to probabilities."""
        network, detail = self.network, self.network.detail
        results = []
        for maps in views:
            with autocast(self.mapper.precision, self.mapper.device):
                features = network.neck(network.from_cache(maps))
                logits = network.logits(features, "target")
                results.append(detail.guide(features, logits) if detail else logits.softmax(1))
            if self.refines and self.description.patch_voting:
                results[-1] = vote(results[-1], maps[:, -network.encoder.widths[-1] :])
        mean = (results[0] + results[1].flip(-1)) / 2 if results[1:] else results[0]
        if detail:
            return mean
        half = HALVED.units(pixels.shape[-2:])
        probabilities = F.interpolate(mean, half, mode="bilinear")
        if not self.refines:
            return probabilities
        return refine(probabilities, F.interpolate(pixels.contiguous().float(), half, mode="bilinear"))

    @torch.no_grad()
    def detail_tile(self, pixels: Tensor, guide: Tensor, grid: Tensor) -> Tensor:
        assert self.network.detail
        with autocast(self.mapper.precision, self.mapper.device):
            logits = self.network.detail(pixels, guide, grid)
        if self.refines:
            halves = (F.avg_pool2d(each, 2) for each in (logits.softmax(1), pixels.contiguous().float()))
            refined = (refine(*halves) + 1e-12).log()
            logits = logits + F.interpolate(REFINED_WEIGHT * refined, scale_factor=2, mode="bilinear")
        return logits.softmax(1)

    def batch_of(self, maps: Tensor | np.ndarray) -> Tensor:
        return to_device(maps, self.mapper.device).permute(2, 0, 1)[None]

    @torch.no_grad()
    def features(self, maps: Tensor) -> Tensor:
        with autocast(self.mapper.precision, self.mapper.device):
            return self.network.neck(self.network.from_cache(self.batch_of(maps)))

    @torch.no_grad()
    def coarse_probabilities(self, maps: Tensor) -> Tensor:
        features = self.features(maps)
        with autocast(self.mapper.precision, self.mapper.device):
            return self.network.logits(features, "target").softmax(1)

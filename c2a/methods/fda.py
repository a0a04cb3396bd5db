"""Fourier domain adaptation (Yang and Soatto, 2020)."""

import math

import torch
from torch import Tensor

from c2a.config.methods import Fda
from c2a.data.streams import Batch
from c2a.methods.base import Batches, Losses, Method, supervised_losses
from c2a.methods.losses import entropy, masked_mean


def restyle(source: Tensor, target: Tensor, band: float) -> Tensor:
    """The source images with the target images' amplitude at the lowest frequencies."""
    height, width = source.shape[-2:]
    reach = math.floor(band * min(height, width))
    rows = torch.arange(height, device=source.device)[:, None]
    columns = torch.arange(width // 2 + 1, device=source.device)
    low = (torch.minimum(rows, height - rows) <= reach) & (columns <= reach)
    spectrum, style = torch.fft.rfft2(source.float()), torch.fft.rfft2(target.float())
    mixed = torch.where(low, torch.polar(style.abs(), spectrum.angle()), spectrum)
    return torch.fft.irfft2(mixed, (height, width))


def with_restyled_source(batches: Batches, band: float) -> Batches:
    source = batches["source"]
    return batches | {"source": Batch(restyle(source.inputs, batches["labelled"].inputs, band), source.masks)}


class Objective(Method):
    settings: Fda

    def losses(self, batches: Batches, step: int) -> Losses:
        batches = with_restyled_source(batches, self.settings.band)
        logits = self.labelled_logits(self.features(batches), batches)
        normalised = entropy(logits["labelled"]) / math.log(max(logits["labelled"].shape[1], 2))
        penalty = masked_mean((normalised.square() + 1e-8).square(), batches["labelled"].valid)
        return Losses(
            supervised_losses(logits, batches) | {"entropy": self.settings.entropy_weight * penalty}
        )

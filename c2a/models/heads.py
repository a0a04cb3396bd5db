"""Decoders. A neck is shared by all label sets, and each label set has a head of its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ASPP(nn.Module):
    """DeepLab v2's head: the sum of four dilated convolutions."""

    rates = (6, 12, 18, 24)

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        branches = [nn.Conv2d(width, classes, 3, padding=rate, dilation=rate) for rate in self.rates]
        for branch in branches:
            nn.init.normal_(branch.weight, std=0.01)
        self.branches = nn.ModuleList(branches)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([branch(features).float() for branch in self.branches]).sum(0)


class Mixer(nn.Module):
    """A small MLP over patches, with one depthwise convolution to mix neighbours."""

    width = 256

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.reduce = nn.Linear(sum(widths), self.width)
        self.spread = nn.Conv2d(self.width, self.width, 3, padding=1, groups=self.width)
        self.mix = nn.Sequential(nn.LayerNorm(self.width), nn.Linear(self.width, self.width), nn.GELU())

    def forward(self, maps: Tensor) -> Tensor:
        patches = F.gelu(self.reduce(maps.permute(0, 2, 3, 1)))
        patches = patches + self.mix(self.spread(patches.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return patches.permute(0, 3, 1, 2)


class SubpixelHead(nn.Module):
    """Classifies each patch, then corrects its four quarters: a token knows where in it an edge lies."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.whole = nn.Linear(width, classes)
        self.quarters = nn.Linear(width, 4 * classes, bias=False)
        nn.init.zeros_(self.quarters.weight)

    def forward(self, features: Tensor) -> Tensor:
        patches = features.permute(0, 2, 3, 1)
        whole, quarters = (
            layer(patches).permute(0, 3, 1, 2).float() for layer in (self.whole, self.quarters)
        )
        return F.interpolate(whole, scale_factor=2, mode="bilinear") + F.pixel_shuffle(quarters, 2)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class DPTNeck(nn.Module):
    """A light DPT: blocks become a pyramid, the earliest finest, and fused from coarse to fine."""

    width = 64

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.widths = widths
        resample = [
            nn.ConvTranspose2d(self.width, self.width, 4, 4),
            nn.ConvTranspose2d(self.width, self.width, 2, 2),
            nn.Identity(),
            nn.Conv2d(self.width, self.width, 3, 2, 1),
        ]
        self.levels = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, self.width, 1), layer, Residual(self.width))
            for width, layer in zip(widths, resample, strict=False)
        )
        self.merges = nn.ModuleList(Residual(self.width) for _ in widths[1:])

    def forward(self, maps: Tensor) -> Tensor:
        pyramid = [level(part) for level, part in zip(self.levels, maps.split(self.widths, 1), strict=True)]
        fused = pyramid.pop()
        for merge, finer in zip(self.merges, reversed(pyramid), strict=True):
            fused = merge(finer + F.interpolate(fused, finer.shape[-2:], mode="bilinear"))
        return F.relu(fused)


def build_neck(kind: str, widths: list[int]) -> tuple[nn.Module, int]:
    if kind == "mixer":
        return Mixer(widths), Mixer.width
    if kind == "dpt":
        return DPTNeck(widths), DPTNeck.width
    return nn.Identity(), sum(widths)


def build_head(kind: str, width: int, classes: int) -> nn.Module:
    if kind == "deeplab":
        return ASPP(width, classes)
    return SubpixelHead(width, classes) if kind == "mixer" else nn.Conv2d(width, classes, 1)

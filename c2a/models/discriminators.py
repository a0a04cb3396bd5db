"""Networks that tell domains apart. Each gives logits in float32."""

import itertools
from collections.abc import Iterable

from torch import Tensor, nn

WIDTHS = (64, 128, 256, 512, 1)


class Discriminator(nn.Sequential):
    def __init__(self, convolutions: Iterable[nn.Module]) -> None:
        layers = [layer for each in convolutions for layer in (each, nn.LeakyReLU(0.2, inplace=True))]
        super().__init__(*layers[:-1])

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).float()


def patch_discriminator(classes: int) -> Discriminator:
    return Discriminator(nn.Conv2d(*pair, 4, 2, 1) for pair in itertools.pairwise([classes, *WIDTHS]))


def map_discriminator(width: int) -> Discriminator:
    """For an encoder's map, which is too small for strides."""
    return Discriminator(nn.Conv2d(*pair, 3, 1, 1) for pair in itertools.pairwise([width, *WIDTHS]))


def pixel_discriminator(classes: int) -> Discriminator:
    return Discriminator([nn.Conv2d(classes, 64, 3, 1, 1), nn.Conv2d(64, 128, 3, 1, 1), nn.Conv2d(128, 1, 1)])


def image_discriminator(classes: int) -> Discriminator:
    """One logit for the whole map."""
    pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(128, 1, 1))
    return Discriminator([nn.Conv2d(classes, 64, 4, 2, 1), nn.Conv2d(64, 128, 4, 2, 1), pooled])

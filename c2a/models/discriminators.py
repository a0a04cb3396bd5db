"""Networks that tell domains apart."""

import itertools

from torch import nn


def patch_discriminator(classes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise([classes, 64, 128, 256, 512, 1]):
        layers += [nn.Conv2d(before, after, 4, stride=2, padding=1), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers[:-1])

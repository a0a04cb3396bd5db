"""The detail branch: a small U-Net on the pixels, which corrects the coarse head to the pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.data.detail_crops import STRIDE
from c2a.models.processes import shared_sum, world_size

HALO = 48  # pixels; more than an output can see to each side
GUIDE_FEATURES = 24
GAIN = 4  # of the correction. A rare class needs large logits, which would take hundreds of steps to grow


class SyncBatchNorm(nn.BatchNorm2d):
    """Its statistics span all processes. torch's own needs a GPU."""

    def forward(self, maps: Tensor) -> Tensor:
        if world_size() == 1 or not self.training:
            return super().forward(maps)
        values, count = maps.float(), world_size() * maps[:, 0].numel()
        mean = shared_sum(values.sum((0, 2, 3))) / count
        centred = values - mean[:, None, None]
        variance = shared_sum(centred.square().sum((0, 2, 3))) / count
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (centred * scale[:, None, None] + self.bias[:, None, None]).to(maps.dtype)


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
        SyncBatchNorm(outputs),
        nn.ReLU(inplace=True),
    )


def upsample(maps: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(maps, scale_factor=factor, mode="bilinear")


class DetailBranch(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, width: int, classes: int) -> None:
        """`width` is that of the neck's features."""
        super().__init__()
        self.classes = classes
        self.reduce = nn.Linear(width, 4 * GUIDE_FEATURES)
        # Halving with even kernels keeps each level centred where bilinear upsampling expects it.
        self.down1 = block(6, 16)
        self.down2 = nn.Sequential(block(16, 32, 4, 2), block(32, 32))
        self.down4 = block(32, 48, 4, 2)
        self.join = nn.Conv2d(classes + GUIDE_FEATURES, 48, 1)
        self.middle = nn.ModuleList(block(48, 48, dilation=dilation) for dilation in (1, 2))
        self.narrow4, self.up2 = nn.Conv2d(48, 32, 1), block(32, 32)
        self.narrow2, self.up1 = nn.Conv2d(32, 16, 1), block(16, 16)
        self.correction = nn.Conv2d(16, classes, 1)
        # From zero, the common classes would shape the features first, and a rare one could stall.
        if not self.correction.weight.is_meta:  # there it would import torch's compiler, which takes seconds
            nn.init.normal_(self.correction.weight, std=0.07)
        self.register_buffer("mean", torch.zeros(3, 1, 1))  # of the labelled images
        self.register_buffer("std", torch.ones(()))  # within one of them

    def guide(self, features: Tensor, logits: Tensor) -> Tensor:
        """The coarse logits and a few of the neck's features, as channels of one map at twice its size."""
        reduced = F.pixel_shuffle(self.reduce(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), 2).float()
        if logits.shape[-2:] != reduced.shape[-2:]:
            logits = F.interpolate(logits, reduced.shape[-2:], mode="bilinear")
        return torch.cat([logits, reduced], 1)

    def normalise(self, pixels: Tensor) -> Tensor:
        """The colours, and their difference from their surroundings, which exposure hardly moves."""
        colours = (pixels - self.mean).contiguous(memory_format=torch.channels_last)
        around = F.avg_pool2d(F.avg_pool2d(colours, STRIDE), 5, 1, 2, count_include_pad=False)
        return torch.cat(
            [colours / (2 * self.std + 32), 2 * (colours - upsample(around, STRIDE)) / self.std], 1
        )

    def forward(self, pixels: Tensor, guide: Tensor, grid: Tensor) -> Tensor:
        """Logits for pixels of B x 3 x H x W, whose sides are multiples of STRIDE.

        `grid`, B x H/STRIDE x W/STRIDE x 2, says where they lie in the guide, as `grid_sample` wants it.
        """
        guide = F.grid_sample(guide, grid, padding_mode="border", align_corners=False)
        coarse, features = guide[:, : self.classes], guide[:, self.classes :]
        full = self.down1(self.normalise(pixels))
        half = self.down2(full)
        quarter = self.down4(half) + self.join(torch.cat([coarse.softmax(1), features], 1))
        for layer in self.middle:
            quarter = quarter + layer(quarter)
        half = self.up2(half + upsample(self.narrow4(quarter)))
        full = self.up1(full + upsample(self.narrow2(half)))
        return upsample(coarse, STRIDE) + GAIN * self.correction(full).contiguous()

"""Encoders, from 8-bit RGB to one map: dilated convolutional networks and vision transformers."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.sections import Encoding
from c2a.models import dinov2

OUTPUT_STRIDE = 8


def build_backbone(settings: Encoding, load: bool) -> tuple[Any, int | None]:
    """The network, and the side of its patches if it is a transformer."""
    if settings.backbone in dinov2.SIZES and not load:
        return dinov2.DinoV2(dinov2.SIZES[settings.backbone]), dinov2.PATCH
    from c2a.models.timm_backbones import create_backbone, damp_residual_branches, is_transformer

    if not is_transformer(settings):
        network = create_backbone(
            settings, load, features_only=True, out_indices=(-1,), output_stride=OUTPUT_STRIDE
        )
        if load and not (settings.pretrained or settings.weights):
            damp_residual_branches(network)
        return network, None
    network = create_backbone(settings, load, num_classes=0, dynamic_img_size=True)
    if settings.backbone not in dinov2.SIZES:
        return network, network.patch_embed.patch_size[0]
    with torch.device("meta"):
        own, patch = build_backbone(settings, load=False)
    own.load_state_dict(network.state_dict(), assign=True)
    return own, patch


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor
    memory_format = torch.channels_last

    def __init__(self, settings: Encoding, load: bool = True) -> None:
        """Without `load`, the weights are left for a model file to fill."""
        super().__init__()
        self.backbone, patch = build_backbone(settings, load)
        self.is_transformer, self.stride = bool(patch), patch or OUTPUT_STRIDE
        if self.is_transformer:
            depth = len(self.backbone.blocks)
            self.blocks = sorted(
                {max(depth * quarter // 4 - 1, 0) for quarter in range(5 - settings.blocks, 5)}
            )
            self.widths = [self.backbone.embed_dim] * len(self.blocks)
        else:
            self.widths = self.backbone.feature_info.channels()
        for norm in self.backbone.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.requires_grad_(False)
        for key in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[key], device="cpu")
            self.register_buffer(key, 255 * values.view(1, 3, 1, 1))
        self.eval()

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)  # batch norm keeps its statistics

    def forward(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.std).contiguous(memory_format=self.memory_format)
        if not self.is_transformer:
            return self.backbone(images)[-1]
        size = [(side + self.stride // 2) // self.stride * self.stride for side in images.shape[-2:]]
        if torch.compiler.is_exporting() or size != list(images.shape[-2:]):
            images = F.interpolate(images, size, mode="bilinear")
        if isinstance(self.backbone, dinov2.DinoV2):
            tokens = self.backbone(images, self.blocks)
        else:
            tokens = self.backbone.forward_intermediates(
                images, indices=self.blocks, norm=True, intermediates_only=True, output_fmt="NLC"
            )
        grid = torch.cat(tokens, -1).unflatten(1, [side // self.stride for side in size])
        return grid.permute(0, 3, 1, 2)


def build_encoder(settings: Encoding, frozen: bool, load: bool = True) -> Encoder:
    with torch.random.fork_rng(devices=[], enabled=frozen):
        if frozen:
            torch.manual_seed(0)  # cached maps serve every seed, even from random weights
        encoder = Encoder(settings, load)
    return encoder.requires_grad_(False) if frozen else encoder

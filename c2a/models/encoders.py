"""timm encoders, from 8-bit RGB to one map: dilated convolutional networks and vision transformers."""

from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.sections import Encoding
from c2a.errors import UserError

TRANSFORMER_FAMILIES = ["vision_transformer", "deit", "eva"]
OUTPUT_STRIDE = 8


def damp_residual_branches(network: Any) -> None:
    """timm starts them at zero, where a frozen batch norm would keep them for good."""
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d) and not norm.weight.any():
            nn.init.constant_(norm.weight, 0.2)


def create_backbone(settings: Encoding, load: bool, **options: Any) -> Any:
    if not timm.is_model(settings.backbone):
        raise UserError(
            f"timm has no backbone '{settings.backbone}'. If a plugin registers it, give that file"
            " with --plugin, or import it before calling c2a.load."
        )
    if load and settings.weights:
        options["pretrained_cfg_overlay"] = {"file": str(Path(settings.weights).expanduser())}
    pretrained = load and (settings.pretrained or bool(settings.weights))
    try:
        return timm.create_model(settings.backbone, pretrained=pretrained, **options)
    except (TypeError, AssertionError) as error:
        raise UserError(
            f"model.backbone: {settings.backbone} is not supported ({error}). Use a ResNet or a ViT."
        ) from None
    except Exception as error:  # the hub's client and the file readers share no base class
        if not pretrained:
            raise
        if settings.weights:
            raise UserError(
                f"model.weights: {settings.weights} does not hold timm's weights for {settings.backbone}"
                f" ({error!s:.200}). Give that model's safetensors file."
            ) from None
        raise UserError(
            f"model.backbone: the weights of {settings.backbone} could not be downloaded ({error!s:.200})."
            " Connect to the internet once, or set model.weights to a local copy."
        ) from None


def is_transformer(settings: Encoding) -> bool:
    if timm.is_model(settings.backbone):
        module = timm.models.model_entrypoint(settings.backbone.partition(".")[0]).__module__
        if module.startswith("timm."):
            return module.rpartition(".")[2] in TRANSFORMER_FAMILIES
    with torch.device("meta"):  # a plugin's backbone is known by its class
        return isinstance(
            create_backbone(settings, load=False), timm.models.VisionTransformer | timm.models.Eva
        )


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, settings: Encoding, load: bool = True) -> None:
        """Without `load`, the weights are left for a model file to fill."""
        super().__init__()
        self.is_transformer = is_transformer(settings)
        if self.is_transformer:
            self.backbone = create_backbone(settings, load, num_classes=0, dynamic_img_size=True)
            depth = len(self.backbone.blocks)
            self.blocks = sorted(
                {max(depth * quarter // 4 - 1, 0) for quarter in range(5 - settings.blocks, 5)}
            )
            self.widths = [self.backbone.embed_dim] * len(self.blocks)
            self.stride: int = self.backbone.patch_embed.patch_size[0]
        else:
            self.backbone = create_backbone(
                settings, load, features_only=True, out_indices=(-1,), output_stride=OUTPUT_STRIDE
            )
            self.widths, self.stride = self.backbone.feature_info.channels(), OUTPUT_STRIDE
            if load and not (settings.pretrained or settings.weights):
                damp_residual_branches(self.backbone)
        for norm in self.backbone.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.requires_grad_(False)
        for key in ("mean", "std"):
            self.register_buffer(key, 255 * torch.tensor(self.backbone.pretrained_cfg[key]).view(1, 3, 1, 1))
        self.eval()

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)  # batch norm keeps its statistics

    def forward(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        if not self.is_transformer:
            return self.backbone(images)[-1]
        size = [(side + self.stride // 2) // self.stride * self.stride for side in images.shape[-2:]]
        if torch.compiler.is_exporting() or size != list(images.shape[-2:]):
            images = F.interpolate(images, size, mode="bilinear")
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

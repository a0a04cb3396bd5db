"""Backbones from timm. Weights that were downloaded once need no network."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from c2a.config.backbones import cached_weights
from c2a.config.sections import Encoding
from c2a.errors import UserError

TRANSFORMER_FAMILIES = ["vision_transformer", "deit", "eva"]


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
    elif load and settings.pretrained:
        known = timm.get_pretrained_cfg(settings.backbone)
        if known and known.hf_hub_id and (file := cached_weights(known.hf_hub_id)):
            options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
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

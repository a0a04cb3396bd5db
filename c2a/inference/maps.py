"""An encoder's maps of whole images. Cached and fresh ones come from here, so they are equal."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from c2a.data.batches import map_batches
from c2a.inference.tiles import blended, tiling_for
from c2a.models.device import best_device, to_device
from c2a.models.dinov2 import DinoV2
from c2a.models.encoders import Encoder
from c2a.models.int8 import quantise
from c2a.models.precision import autocast, has_slow_attention, uses_int8


class Mapper:
    def __init__(self, encoder: Encoder, precision: str, as_in_format_1: bool = False) -> None:
        """Takes the encoder over. Models of format 1 keep the kernels that they had, and so their masks."""
        self.device = best_device()
        self.precision = precision
        self.encoder = encoder.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.tiling = tiling_for(encoder.stride, encoder.is_transformer)
        frozen = not any(each.requires_grad for each in encoder.parameters())
        self.suits_int8 = frozen and isinstance(encoder.backbone, DinoV2) and not as_in_format_1
        if self.suits_int8 and uses_int8(precision, self.device):
            quantise(encoder)
        if has_slow_attention(precision, self.device) and not as_in_format_1:
            for layer in encoder.modules():
                if hasattr(layer, "fused_attn"):
                    layer.fused_attn = False  # type: ignore[assignment]

    def __call__(self, image: np.ndarray) -> Tensor:
        """Height x width x channels, in float16."""
        if not self.tiling.cuts(image.shape):
            return self.whole([image])[0]
        stride = self.encoder.stride
        size = [round(side / stride) * stride for side in image.shape[:2]]
        bands = blended(image, size, lambda tile: self(tile).permute(2, 0, 1), self.tiling, stride)
        return torch.cat([band.permute(1, 2, 0).half() for band in bands]).contiguous()

    def named(self, images: Iterable[tuple[np.ndarray, str]], count: int) -> Iterator[tuple[str, np.ndarray]]:
        """The maps of about `count` images, each under its name."""

        def encode(batch: list[np.ndarray], names: list[str]) -> Iterable[tuple[str, np.ndarray]]:
            maps = torch.stack([*map(self, batch)]) if self.tiling.cuts(batch[0].shape) else self.whole(batch)
            return zip(names, maps.cpu().numpy(), strict=True)

        return map_batches(encode, images, count, self.device)

    @torch.no_grad()
    def whole(self, images: list[np.ndarray]) -> Tensor:
        """B x height x width x channels, for images of one size that need no tiles."""
        pixels = to_device(np.stack(images), self.device).permute(0, 3, 1, 2)
        with autocast(self.precision, self.device):
            maps = self.encoder(pixels).permute(0, 2, 3, 1)
        largest = torch.finfo(torch.float16).max
        return maps.float().clamp(-largest, largest).half().contiguous()

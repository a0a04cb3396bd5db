"""An encoder's maps of whole images. Cached and fresh ones come from here, so they are equal."""

import numpy as np
import torch
from torch import Tensor

from c2a.inference.tiles import blended, tiling_for
from c2a.models.encoders import Encoder
from c2a.models.hardware import autocast, best_device, has_slow_attention


class Mapper:
    def __init__(self, encoder: Encoder, precision: str, fused_attention: bool = False) -> None:
        """`fused_attention` keeps torch's kernel even where it is slow. The two round differently."""
        self.device = best_device()
        self.precision = precision
        self.encoder = encoder.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.tiling = tiling_for(encoder.stride, encoder.is_transformer)
        if has_slow_attention(precision, self.device) and not fused_attention:
            for layer in encoder.modules():
                if hasattr(layer, "fused_attn"):
                    layer.fused_attn = False  # type: ignore[assignment]

    def __call__(self, image: np.ndarray) -> Tensor:
        """Height x width x channels, in float16."""
        if not self.tiling.cuts(image.shape):
            return self.whole(image)
        stride = self.encoder.stride
        size = [round(side / stride) * stride for side in image.shape[:2]]
        bands = blended(image, size, lambda tile: self.whole(tile).permute(2, 0, 1), self.tiling, stride)
        return torch.cat([band.permute(1, 2, 0).half() for band in bands]).contiguous()

    @torch.no_grad()
    def whole(self, image: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(image).to(self.device).permute(2, 0, 1)[None]
        with autocast(self.precision, self.device):
            maps = self.encoder(pixels)[0].permute(1, 2, 0)
        largest = torch.finfo(torch.float16).max
        return maps.float().clamp(-largest, largest).half().contiguous()

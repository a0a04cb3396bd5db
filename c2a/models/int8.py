"""Linear layers in 8 bits, which take half of float32's time on a CPU without bfloat16."""

from functools import cached_property

import torch
from torch import Tensor, nn

# AVX2 adds two neighbouring products in 16 bits, so their weights must sum to no more than this.
LARGEST_PAIR = 128


class Int8Linear(nn.Module):
    """Each output's weights have a scale of their own, and each token is stretched from 0 to 255."""

    weight: Tensor
    scale: Tensor
    offsets: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        sizes = weight.abs()
        scale = (sizes[:, ::2] + sizes[:, 1::2]).amax(1).clamp(min=1e-30) / (LARGEST_PAIR - 1)
        self.register_buffer("weight", (weight / scale[:, None]).round_().to(torch.int8))
        self.register_buffer("scale", scale)
        self.register_buffer("offsets", torch.stack([self.weight.sum(1) * scale, layer.bias.detach()]))

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.onednn.qlinear_prepack(self.weight, None)

    def product(self, levels: Tensor) -> Tensor:
        """`levels` are rounded down."""
        if torch.compiler.is_exporting():
            sums = torch.onnx.ops.symbolic(
                "MatMulInteger",
                (levels.to(torch.uint8), self.weight.T),
                dtype=torch.int32,
                shape=(levels.shape[0], len(self.weight)),
                version=10,
            )
            return sums.float() * self.scale
        levels = levels.int().to(torch.uint8)  # three times as quick as in one step
        zeros = torch.zeros_like(self.scale, dtype=torch.int64)
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scale, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )

    def forward(self, tokens: Tensor) -> Tensor:
        rows = tokens.flatten(0, -2)
        low = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - low).clamp(min=1e-6) / 255
        sums = self.product((rows - (low - step / 2)).mul_(1 / step)).mul_(step)
        sums.addmm_(torch.cat([low, torch.ones_like(low)], 1), self.offsets)
        return sums.unflatten(0, tokens.shape[:-1])


def quantise(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                setattr(parent, name, Int8Linear(layer))

"""Frozen batch norm, folded into the convolution before it: scaling weights is cheaper than scaling maps."""

import itertools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.models.hardware import compute_type

HAS_SLOW_GRADIENTS = torch.backends.cpu.get_cpu_capability() == "AVX2"
NARROWEST_PRODUCT = 256  # channels, below which copying the shifted maps costs more than it gains


class ByProducts(torch.autograd.Function):
    """A convolution of stride 1 whose weight gradient is a matrix product for each tap.

    With AVX2, oneDNN's own kernel for it runs at 60% of the CPU's rate.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, shift: Tensor, geometry: Any) -> Tensor:
        context.save_for_backward(maps, weight)
        context.geometry = geometry
        return F.conv2d(maps, weight, shift, *geometry)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:  # type: ignore[override]
        (maps, weight), (stride, padding, dilation, _) = context.saved_tensors, context.geometry
        for_maps, *_ = torch.ops.aten.convolution_backward(
            gradient, maps, weight, None, stride, padding, dilation, False, [0, 0], 1, [True, False, False]
        )
        padded = F.pad(maps, [padding[1]] * 2 + [padding[0]] * 2) if any(padding) else maps
        (height, width), rows = gradient.shape[-2:], gradient.permute(1, 0, 2, 3).flatten(1)
        for_weight = torch.empty_like(weight, memory_format=torch.channels_last)
        for down, across in itertools.product(*map(range, weight.shape[-2:])):
            shifted = padded.narrow(2, down * dilation[0], height).narrow(3, across * dilation[1], width)
            torch.mm(rows, shifted.permute(0, 2, 3, 1).flatten(0, 2), out=for_weight[..., down, across])
        return for_maps, for_weight, None, None


class FoldedConv(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        self.weight = conv.weight
        self.geometry: Any = conv.stride, conv.padding, conv.dilation, conv.groups
        is_plain = conv.stride == (1, 1) and conv.groups == 1
        self.by_products = HAS_SLOW_GRADIENTS and is_plain and conv.out_channels >= NARROWEST_PRODUCT
        scale = (norm.weight / (norm.running_var + norm.eps).sqrt()).detach()
        self.register_buffer("scale", scale.view(-1, 1, 1, 1))
        self.register_buffer("shift", norm.bias.detach() - norm.running_mean * scale)

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.weight * self.scale
        learns_in_float32 = weight.requires_grad and compute_type(maps.device) == torch.float32
        if self.by_products and maps.is_cpu and learns_in_float32:
            return ByProducts.apply(maps, weight, self.shift, self.geometry)
        return F.conv2d(maps, weight, self.shift, *self.geometry)

    def settle(self, dtype: torch.dtype) -> nn.Conv2d:
        """The same as a plain convolution, for a network that has finished learning."""
        outputs, inputs, *kernel = self.weight.shape
        conv = nn.Conv2d(inputs * self.geometry[3], outputs, kernel, *self.geometry, device="meta")  # type: ignore[misc, arg-type]
        conv.load_state_dict({"weight": self.weight * self.scale, "bias": self.shift}, assign=True)
        return conv.to(dtype)


def freeze_batch_norm(network: nn.Module) -> None:
    for parent in list(network.modules()):
        if isinstance(parent, nn.BatchNorm2d):
            parent.requires_grad_(False)
        for (first, conv), (second, norm) in itertools.pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and conv.bias is None and type(norm) is nn.BatchNorm2d:
                setattr(parent, first, FoldedConv(conv, norm))
                setattr(parent, second, nn.Identity())


@torch.no_grad()
def settle(network: nn.Module, dtype: torch.dtype) -> None:
    """Scales and casts the weights once, and not for every image. The network can no longer be saved."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, FoldedConv):
                setattr(parent, name, layer.settle(dtype))
            elif isinstance(layer, nn.Linear):
                layer.to(dtype)

"""DINOv2 under timm's names for its weights. Importing timm would be half of a prediction's start."""

from collections import OrderedDict
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PATCH, GRID, HEAD_WIDTH = 14, 37, 64


class Size(NamedTuple):
    width: int
    depth: int


SIZES = {
    "vit_small_patch14_dinov2.lvd142m": Size(384, 12),
    "vit_base_patch14_dinov2.lvd142m": Size(768, 12),
    "vit_large_patch14_dinov2.lvd142m": Size(1024, 24),
}


class Attention(nn.Module):
    fused_attn = True

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        heads = tokens.shape[-1] // HEAD_WIDTH
        query, key, value = self.qkv(tokens).unflatten(2, (3, heads, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        if self.fused_attn:
            mixed = F.scaled_dot_product_attention(query, key, value)
        else:
            mixed = (query * HEAD_WIDTH**-0.5 @ key.mT).softmax(-1) @ value
        return self.proj(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(width, eps=1e-6) for _ in range(2))
        self.ls1, self.ls2 = (nn.ParameterDict({"gamma": torch.ones(width)}) for _ in range(2))
        self.attn = Attention(width)
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width))
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attn(self.norm1(tokens)) * self.ls1["gamma"]
        return tokens + self.mlp(self.norm2(tokens)) * self.ls2["gamma"]


class DinoV2(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.pretrained_cfg = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
        self.embed_dim = size.width
        self.cls_token = nn.Parameter(torch.zeros(1, 1, size.width))
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + GRID**2, size.width))
        self.patch_embed = nn.Sequential(OrderedDict(proj=nn.Conv2d(3, size.width, PATCH, PATCH)))
        self.blocks = nn.ModuleList(Block(size.width) for _ in range(size.depth))
        self.norm = nn.LayerNorm(size.width, eps=1e-6)

    def forward(self, images: Tensor, blocks: list[int]) -> list[Tensor]:
        """The normalised patch tokens after each of these blocks, as B x patches x width."""
        patches = self.patch_embed(images)
        positions = self.pos_embed[:, 1:].unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2)
        patches = patches + F.interpolate(positions, patches.shape[-2:], mode="bicubic", antialias=True)
        first = (self.cls_token + self.pos_embed[:, :1]).expand(images.shape[0], -1, -1)
        tokens, kept = torch.cat([first, patches.flatten(2).mT], 1), []
        for index, block in enumerate(self.blocks[: max(blocks) + 1]):
            tokens = block(tokens)
            if index in blocks:
                kept.append(self.norm(tokens)[:, 1:])
        return kept

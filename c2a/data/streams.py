"""Training batches. Order and augmentation follow from (seed, step, slot), so resuming needs no data state."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from c2a.data.masks import PADDING, VOID
from c2a.data.packs import Pack
from c2a.data.views import image_of, render_view

Crop = Callable[[np.ndarray, np.ndarray, np.random.Generator], tuple[Tensor, Tensor]]


@dataclass
class Batch:
    inputs: Tensor  # 8-bit images, or a frozen encoder's float16 maps
    masks: Tensor

    @cached_property
    def labels(self) -> Tensor:
        return self.masks.masked_fill(self.masks == PADDING, VOID).long()

    @cached_property
    def valid(self) -> Tensor:
        """Where the crop shows the image and not padding."""
        return self.masks != PADDING

    @property
    def size(self) -> torch.Size:
        return self.masks.shape[-2:]


@lru_cache(maxsize=16)
def epoch_order(seed: int, stream: int, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(length)


class Stream:
    def __init__(self, packs: list[Pack], images: Iterable[str], masks: Pack | None) -> None:
        wanted = set(images)
        self.masks = masks
        self.items = [(pack, name) for pack in packs for name in pack.names if image_of(name) in wanted]
        self.view_masks: dict[str, np.ndarray] = {}

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        pack, name = self.items[index]
        inputs = pack[name]
        if self.masks is None:
            return inputs, np.full(inputs.shape[:2], VOID, np.uint8)
        if name == image_of(name):
            return inputs, self.masks[name]
        if name not in self.view_masks:  # few: the planner caps the number of views
            self.view_masks[name] = render_view(self.masks[image_of(name)], name)
        return inputs, self.view_masks[name]


class Steps(torch.utils.data.Dataset):
    """Item n holds every stream's crops for step n."""

    def __init__(self, streams: dict[str, Stream], crop: Crop, batch: int, seed: int) -> None:
        self.streams, self.crop, self.batch, self.seed = streams, crop, batch, seed

    def __getitem__(self, step: int) -> dict[str, list[Tensor]]:
        return {role: self.draw(role, step) for role in self.streams}

    def draw(self, role: str, step: int) -> list[Tensor]:
        stream, number, crops = self.streams[role], zlib.crc32(role.encode()), []
        for slot in range(self.batch):
            epoch, position = divmod(step * self.batch + slot, len(stream.items))
            index = epoch_order(self.seed, number, epoch, len(stream.items))[position]
            crops.append(
                self.crop(*stream.read(index), np.random.default_rng([self.seed, number, step, slot, 1]))
            )
        inputs, masks = (torch.stack(parts) for parts in zip(*crops, strict=True))
        return [inputs.permute(0, 3, 1, 2), masks]


def unlabelled_images(pack: Pack, shots: Iterable[str], withheld: Iterable[str]) -> list[str]:
    """The rest of the target, or the shots' own images when none remain."""
    return sorted(set(pack.names).difference(shots, withheld) or shots)

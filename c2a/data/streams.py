"""Training batches. Order and augmentation follow from (seed, step, slot), so resuming keeps no state."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from c2a.data import affine
from c2a.data.augment import Crop, crop_maps
from c2a.data.detail_crops import DetailCrops
from c2a.data.masks import PADDING, VOID
from c2a.data.packs import Pack
from c2a.data.resident import open_arrays
from c2a.data.views import image_of, render_view, view_named
from c2a.errors import UserError
from c2a.models.device import to_device

Cropper = Callable[[np.ndarray, np.ndarray, np.random.Generator, np.ndarray | None], Crop]
ON_A_CLASS = 0.5  # the share of the crops that is centred on a random class, if some class is thin


@dataclass
class Batch:
    inputs: Tensor  # 8-bit images, B x 3 x H x W
    masks: Tensor  # B x H x W
    # For the detail branch, as `DetailCrop` describes them.
    detail_pixels: Tensor | None = None
    detail_masks: Tensor | None = None
    detail_grid: Tensor | None = None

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

    def on_grid(self, maps: Tensor) -> "Batch":
        """With the masks at the size of the maps."""
        masks = F.interpolate(self.masks[:, None], maps.shape[-2:], mode="nearest-exact")[:, 0]
        return replace(self, masks=masks)


class MapBatch(Batch):
    """Its inputs are a frozen encoder's cached maps, B x C x H/stride x W/stride, and not images."""


@lru_cache(maxsize=16)
def epoch_order(seed: int, stream: int, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(length)


class Stream:
    """Images from a pack, with their masks if they have any."""

    batch_type = Batch

    def __init__(
        self,
        pack: Pack,
        images: Iterable[str],
        masks: Pack | None,
        drawn: int = 0,
        upright: bool = False,
        detail: DetailCrops | None = None,
    ) -> None:
        """`drawn` counts the steps of earlier phases, whose batches this one must not repeat.

        An `upright` stream leaves out the turned views.
        """
        self.pack, self.detail = pack, detail
        self.views: dict[str, list[str]] = {image: [] for image in sorted(images)}
        for name in pack.names:
            if image_of(name) in self.views and not (upright and view_named(name).turns):
                self.views[image_of(name)].append(name)
        self.names = [name for names in self.views.values() for name in names]
        self.inputs = open_arrays(pack, self.names)
        self.set_masks(masks)
        self.drawn = drawn
        self.pool, self.first_step = self.names, -drawn  # a method may narrow the stream from some step on

    def set_masks(self, masks: Pack | None) -> None:
        self.masks, self.labels = masks, open_arrays(masks, masks.names) if masks else None
        self.view_masks: dict[str, np.ndarray] = {}

    def read(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.inputs[name]
        if self.labels is None:
            return inputs, np.full(inputs.shape[:2], VOID, np.uint8)
        if name == image_of(name):
            return inputs, self.labels[name][()]
        if name not in self.view_masks:  # few: the planner caps the number of views
            self.view_masks[name] = render_view(self.labels[image_of(name)][()], name)
        return inputs, self.view_masks[name]

    def sample(self, name: str, cropper: Cropper, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The parts of one crop, in the order of `Batch`."""
        centre = around = None
        if self.detail and self.detail.statistics.thin_classes and rng.random() < ON_A_CLASS:
            name, centre = self.detail.on_a_class(self.views, rng)
            around = affine.transform(view_named(name).matrix, centre)
        wide = cropper(*self.read(name), rng, around)
        if not self.detail:
            return wide.inputs, wide.mask
        return (
            wide.inputs,
            wide.mask,
            *self.detail.crop(name, wide.matrix @ view_named(name).matrix, centre, rng),
        )

    def whole(self, name: str, device: torch.device) -> Batch:
        """One image, neither cropped nor augmented."""
        inputs, mask = self.read(name)
        pixels = torch.from_numpy(inputs[()]).permute(2, 0, 1)
        return Batch(to_device(pixels[None], device), to_device(mask[None], device))


class MapStream(Stream):
    """Cached maps in place of the images."""

    batch_type = MapBatch

    def whole(self, name: str, device: torch.device) -> Batch:
        inputs, mask = self.read(name)
        maps, labels, _ = crop_maps(list(inputs.shape[:2]), inputs, mask, np.random.default_rng(0))
        return MapBatch(to_device(maps.permute(2, 0, 1)[None], device), to_device(labels[None], device))


class Steps:
    """Item n holds every stream's crops for step n: those of `slots`, out of the whole batch."""

    def __init__(
        self, streams: dict[str, Stream], crop: Cropper, batch: int, seed: int, slots: slice
    ) -> None:
        self.streams, self.crop, self.batch, self.seed, self.slots = streams, crop, batch, seed, slots

    def __getitem__(self, step: int) -> dict[str, list[Tensor]]:
        return {role: self.draw(role, step) for role in self.streams}

    def draw(self, role: str, step: int) -> list[Tensor]:
        stream, number, crops = self.streams[role], zlib.crc32(role.encode()), []
        for slot in range(self.batch)[self.slots]:
            epoch, position = divmod((step - stream.first_step) * self.batch + slot, len(stream.pool))
            name = stream.pool[epoch_order(self.seed, number, epoch, len(stream.pool))[position]]
            rng = np.random.default_rng([self.seed, number, stream.drawn + step, slot, 1])
            crops.append(stream.sample(name, self.crop, rng))
        inputs, *others = (torch.stack(parts) for parts in zip(*crops, strict=True))
        return [inputs.permute(0, 3, 1, 2), *others]


def unlabelled_images(pack: Pack, shots: Iterable[str], withheld: Iterable[str]) -> list[str]:
    """The rest of the images, or the shots' own when none remain."""
    allowed = set(pack.names).difference(withheld)
    if not allowed:
        raise UserError("every image that the encoder mapped is held out for the score. Raise embed.images.")
    return sorted(allowed.difference(shots) or allowed)

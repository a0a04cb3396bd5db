"""Weak-to-strong self-training, after UniMatch V2 (Yang et al., 2025)."""

import math

import torch
from torch import Tensor
from torchvision.transforms import v2

from c2a.config.methods import SelfTraining
from c2a.methods.base import Batches, Losses
from c2a.methods.losses import confident_cross_entropy, cross_entropy
from c2a.methods.teacher import WithTeacher

DISTORT = v2.Compose(
    [
        v2.RandomApply([v2.ColorJitter(0.5, 0.5, 0.5, 0.25)], p=0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(7, (0.1, 2.0))], p=0.5),
    ]
)


def cutmix_boxes(count: int, height: int, width: int) -> Tensor:
    """Half of the images get a box of 2% to 40% of their area."""
    boxes = torch.zeros(count, height, width, dtype=torch.bool)
    for box, (used, area, shape, down, across) in zip(boxes, torch.rand(count, 5).tolist(), strict=True):
        if used < 0.5:
            share, ratio = 0.02 + 0.38 * area, 0.3 ** (2 * shape - 1)
            rows = min(round(height * math.sqrt(share * ratio)), height)
            columns = min(round(width * math.sqrt(share / ratio)), width)
            top, left = round(down * (height - rows)), round(across * (width - columns))
            box[top : top + rows, left : left + columns] = True
    return boxes


def paste(values: Tensor, boxes: Tensor) -> Tensor:
    """Fill each box from the next image of the batch."""
    return torch.where(boxes[:, None] if values.ndim == 4 else boxes, values.roll(1, 0), values)


def complementary_masks(count: int, channels: int) -> Tensor:
    """For two views of each image: each keeps the channels that the other drops. Half drop none."""
    first = 2.0 * (torch.rand(count, channels, 1, 1) < 0.5)
    first[torch.randperm(count)[: count // 2]] = 1
    return torch.cat([first, 2 - first])


class Objective(WithTeacher):
    settings: SelfTraining

    def losses(self, batches: Batches, step: int) -> Losses:
        labelled, weak = batches["labelled"], batches["unlabelled"]
        count, device = len(weak.inputs), weak.inputs.device
        with torch.no_grad():
            confidence, labels = self.pseudo_labels(self.teacher.encode(weak.inputs), weak.size)
        boxes = [cutmix_boxes(count, *weak.size).to(device) for _ in range(2)]
        with torch.autocast(device.type, enabled=False):  # in bfloat16, blurred white can pass 255 and wrap
            strong = [paste(torch.stack([DISTORT(image) for image in weak.inputs]), box) for box in boxes]
        maps = self.network.encode(torch.cat([labelled.inputs, *strong]))
        kept = torch.cat([torch.ones(count, maps.shape[1], 1, 1), complementary_masks(count, maps.shape[1])])
        logits = self.network.logits(self.network.neck(maps * kept.to(maps)), "target", weak.size).split(
            count
        )
        targets = labels, confidence >= self.settings.confidence, weak.valid
        first, second = (
            confident_cross_entropy(view, *(paste(each, box) for each in targets))
            for view, box in zip(logits[1:], boxes, strict=True)
        )
        return Losses(
            {"target": cross_entropy(logits[0], labelled.labels) / 2, "unlabelled": (first + second) / 4}
        )

"""The peer that most people train: segmentation_models.pytorch's U-Net on a pretrained ResNet-18."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
import segmentation_models_pytorch as smp
import timm
import torch
import torch.nn.functional as F

from c2a.data.masks import VOID

BATCH, CROP, RATE = 6, 224, 1e-3
SCORED_AFTER = (0.05, 0.1, 0.25, 0.5, 0.75, 1.0)  # shares of the time
MEAN, DEVIATION = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])[..., None, None]
Predict = Callable[[np.ndarray], np.ndarray]


def random_crop(
    image: np.ndarray, mask: np.ndarray, upright: bool, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    side = min(round(CROP * math.exp(rng.uniform(-0.35, 0.35))), *mask.shape)
    top, left = (rng.integers(length - side + 1) for length in mask.shape)
    pixels = torch.from_numpy(image[top : top + side, left : left + side]).permute(2, 0, 1)[None].float()
    labels = torch.from_numpy(mask[top : top + side, left : left + side])[None, None]
    pixels = F.interpolate(pixels, CROP, mode="bilinear")[0]
    labels = F.interpolate(labels, CROP, mode="nearest-exact")[0, 0]
    if rng.random() < 0.5:
        pixels, labels = pixels.flip(-1), labels.flip(-1)
    turns = 0 if upright else int(rng.integers(4))
    pixels, labels = pixels.rot90(turns, (-2, -1)), labels.rot90(turns, (-2, -1))
    contrast, brightness = rng.uniform(0.75, 1.25, 2)
    colour = torch.from_numpy(rng.uniform(0.95, 1.05, (3, 1, 1))).float()
    pixels = ((pixels - pixels.mean()) * contrast + pixels.mean()) * brightness * colour
    return pixels.clamp(0, 255), labels.long()


def train_unet(
    shots: list[tuple[np.ndarray, np.ndarray]], classes: int, upright: bool, minutes: float
) -> Iterator[tuple[float, Predict]]:
    """The seconds of training so far, and the model at that moment. The rate decays with the time."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = smp.Unet("resnet18", encoder_weights=None, classes=classes)
    model.encoder.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0.01, fused=True)
    dice = smp.losses.DiceLoss("multiclass", ignore_index=VOID)
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()

    def forward(pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=has_bfloat16):  # as c2a does
            return model(((pixels - MEAN) / DEVIATION).contiguous(memory_format=torch.channels_last)).float()

    @torch.no_grad()
    def predict(image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        pixels = torch.from_numpy(image).permute(2, 0, 1)[None].float()
        logits = forward(F.pad(pixels, (0, -width % 32, 0, -height % 32), mode="reflect"))
        return logits[0, :, :height, :width].argmax(0).byte().numpy()

    spent, step = 0.0, 0
    for share in SCORED_AFTER:
        model.train()
        while spent < share * minutes * 60:
            began, step = time.process_time(), step + 1
            optimiser.param_groups[0]["lr"] = RATE * min(step / 20, 1) * (1 - spent / minutes / 60) ** 0.9
            crops = [
                random_crop(*shots[index], upright, rng) for index in rng.integers(len(shots), size=BATCH)
            ]
            pixels, labels = (torch.stack(parts) for parts in zip(*crops, strict=True))
            logits = forward(pixels).contiguous()
            (F.cross_entropy(logits, labels, ignore_index=VOID) + dice(logits, labels)).backward()
            optimiser.step()
            optimiser.zero_grad()
            spent += time.process_time() - began
        model.eval()
        print(f"U-Net: {step} steps in {spent:.0f} s", flush=True)
        yield spent, predict

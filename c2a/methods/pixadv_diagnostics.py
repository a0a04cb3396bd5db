"""Where the PixAdv loss would weigh most on a scored image."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from c2a.methods.diagnostics import Diagnostics
from c2a.methods.losses import pixadv_weights


class PixAdvWeights(Diagnostics):
    caption = "PixAdv weights (blue is low, red is high)"

    def picture(self, image: Image.Image, maps: Tensor, truth: np.ndarray) -> Image.Image:
        probabilities = self.segmenter.coarse_probabilities(maps).cpu()
        logits = F.interpolate(probabilities, truth.shape, mode="bilinear").clamp(min=1e-12).log()
        weights = pixadv_weights(logits, torch.from_numpy(truth).long()[None])[0]
        levels = Image.fromarray((255 * weights / weights.max().clamp(min=1e-12)).byte().numpy())
        return ImageOps.colorize(levels, "#1B2A80", "#B00020", "#F5E663")

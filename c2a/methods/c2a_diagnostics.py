"""Cluster-to-Adapt's clusters on the scored images, and how they overlap the true classes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from c2a.data.palette import distinct_colour, paint
from c2a.data.scale import resize
from c2a.inference.metrics import confusion
from c2a.inference.segmenter import Segmenter
from c2a.methods.diagnostics import Diagnostics
from c2a.models.file import ARTIFACTS_FILE


class Clusters(Diagnostics):
    caption = "clusters"

    def __init__(self, segmenter: Segmenter, folder: Path) -> None:
        super().__init__(segmenter, folder)
        self.weights = load_file(folder / ARTIFACTS_FILE)
        self.contingency = np.zeros((len(segmenter.classes), len(self.weights["centres"])), np.int64)

    def assign(self, maps: Tensor) -> np.ndarray:
        """Each patch's nearest centre."""
        features = self.segmenter.features(maps).float().cpu()
        embeddings = F.conv2d(features, self.weights["weight"], self.weights["bias"])
        centres = F.normalize(self.weights["centres"], dim=1)[..., None, None]
        return F.conv2d(embeddings, centres)[0].argmax(0).numpy()

    def picture(self, image: Image.Image, maps: Tensor, truth: np.ndarray) -> Image.Image:
        assigned = resize(self.assign(maps).astype(np.uint8), truth.shape)
        coloured = paint(assigned, [distinct_colour(index) for index in range(256)]).convert("RGB")
        return Image.blend(image, coloured, 0.6)

    def update(self, maps: Tensor, truth: np.ndarray) -> None:
        assigned = self.assign(maps)
        self.contingency += confusion(resize(truth, assigned.shape), assigned, *self.contingency.shape)

    def compute(self) -> dict[str, Any]:
        return {"clusters": self.contingency.tolist() if self.contingency.any() else None}

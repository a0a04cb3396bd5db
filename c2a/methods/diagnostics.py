"""What a method adds to the report: a picture of each shown image, and statistics of the scored set."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from c2a.inference.segmenter import Segmenter


class Diagnostics:
    """`maps` are the encoder's, as height x width x channels, and `truth` is the image's mask."""

    caption = ""

    def __init__(self, segmenter: Segmenter, folder: Path) -> None:
        """`folder` holds the model, and the method's artifacts."""
        self.segmenter = segmenter

    def picture(self, image: Image.Image, maps: Tensor, truth: np.ndarray) -> Image.Image:
        raise NotImplementedError

    def update(self, maps: Tensor, truth: np.ndarray) -> None:
        pass

    def compute(self) -> dict[str, Any]:
        """Further entries of scores.json."""
        return {}

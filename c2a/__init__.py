"""Semantic segmentation from a handful of labelled images."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from c2a.errors import UserError

if TYPE_CHECKING:
    from c2a.inference.segmenter import Segmenter

__all__ = ["UserError", "load"]


def load(path: str | os.PathLike[str]) -> "Segmenter":
    """Open a model file. It needs no network, and no code in the file is run."""
    from c2a.inference.segmenter import Segmenter  # torch takes seconds to import

    return Segmenter(Path(path).expanduser())

"""Semantic segmentation from a handful of labelled images."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from c2a.errors import UserError
from c2a.memory import keep_freed_memory

if TYPE_CHECKING:
    from c2a.config.sections import Precision
    from c2a.inference.segmenter import Segmenter

__all__ = ["UserError", "load"]

# Their libraries read these once, on import. The second runs on the CPU what Apple's GPU cannot.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")


def load(path: str | os.PathLike[str], precision: "Precision | None" = None) -> "Segmenter":
    """Open a model file. It needs no network, and no code in the file is run.

    `precision` replaces the one that the model was trained with.
    """
    from c2a.inference.segmenter import Segmenter  # torch takes seconds to import

    keep_freed_memory()
    if precision not in (None, "auto", "float32", "bfloat16"):
        raise UserError(f"precision is {precision!r}. Use 'auto', 'float32' or 'bfloat16'.")
    return Segmenter.load(Path(path).expanduser(), precision)

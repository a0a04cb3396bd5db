"""Scores from one confusion matrix over a whole set, in percent."""

from typing import Any

import numpy as np


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are the truth. Void pixels fall into rows that are cut off."""
    pairs = truth.astype(np.uint16).ravel() * np.uint16(classes) + predicted.ravel()
    return np.bincount(pairs, minlength=256 * classes)[: classes**2].reshape(classes, classes)


def scores(matrix: np.ndarray) -> dict[str, Any]:
    """A class in neither truth nor prediction has no IoU, and leaves the mean."""
    hits = np.diag(matrix)
    unions = matrix.sum(0) + matrix.sum(1) - hits
    iou = [
        100 * hit / union if union else None
        for hit, union in zip(hits.tolist(), unions.tolist(), strict=True)
    ]
    present = [value for value in iou if value is not None]
    return {
        "miou": sum(present) / max(len(present), 1),
        "pixel_accuracy": 100 * int(hits.sum()) / max(int(matrix.sum()), 1),
        "iou": iou,
    }

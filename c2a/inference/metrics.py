"""Scores from one confusion matrix over a whole set, in percent."""

from typing import Any

import numpy as np

PIXELS_AT_ONCE = 2**22
RESAMPLES = 1000


def confusion(
    truth: np.ndarray, predicted: np.ndarray, classes: int, columns: int | None = None
) -> np.ndarray:
    """Rows are the truth. Void pixels fall into rows that are cut off."""
    columns, truth, predicted = columns or classes, truth.ravel(), predicted.ravel()
    counts = np.zeros(256 * columns, np.int64)
    for start in range(0, len(truth), PIXELS_AT_ONCE):
        part = slice(start, start + PIXELS_AT_ONCE)
        counts += np.bincount(truth[part].astype(np.intp) * columns + predicted[part], minlength=len(counts))
    return counts[: classes * columns].reshape(classes, columns)


def overlaps(matrix: np.ndarray) -> np.ndarray:
    """Each class's intersection, and below it its union."""
    hits = np.diag(matrix)
    return np.stack([hits, matrix.sum(0) + matrix.sum(1) - hits])


def mean_iou(hits: np.ndarray, unions: np.ndarray) -> np.ndarray:
    """A class in neither truth nor prediction has no IoU, and leaves the mean."""
    return 100 * (hits / unions.clip(min=1)).sum(-1) / (unions > 0).sum(-1).clip(min=1)


def scores(matrix: np.ndarray) -> dict[str, Any]:
    hits, unions = overlaps(matrix)
    return {
        "miou": float(mean_iou(hits, unions)),
        "pixel_accuracy": 100 * int(hits.sum()) / max(int(matrix.sum()), 1),
        "iou": [
            100 * hit / union if union else None
            for hit, union in zip(hits.tolist(), unions.tolist(), strict=True)
        ],
    }


def interval(per_image: list[np.ndarray]) -> list[float] | None:
    """Where 95% of the mIoUs lie when the images, given by their `overlaps`, are resampled."""
    if (count := len(per_image)) < 2:
        return None
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
    hits, unions = np.stack(per_image, 1).astype(float)
    return np.percentile(mean_iou(weights @ hits, weights @ unions), [2.5, 97.5]).tolist()

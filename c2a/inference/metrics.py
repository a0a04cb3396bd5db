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


def class_scores(matrix: np.ndarray) -> dict[str, list[float | None]]:
    """Each measure for each class, or None where it would divide by zero."""
    hits, true, predicted = np.diag(matrix), matrix.sum(1), matrix.sum(0)
    fractions = {
        "IoU": (hits, true + predicted - hits),
        "Dice": (2 * hits, true + predicted),
        "Precision": (hits, predicted),
        "Recall": (hits, true),
    }
    return {
        measure: [100 * top / bottom if bottom else None for top, bottom in np.transpose(parts).tolist()]
        for measure, parts in fractions.items()
    }


def unscored(matrix: np.ndarray, classes: list[str]) -> list[str]:
    """The classes that no scored image shows."""
    return [name for name, pixels in zip(classes, matrix.sum(1), strict=True) if not pixels]


def scores(matrix: np.ndarray) -> dict[str, Any]:
    hits, unions = overlaps(matrix)
    return {
        "miou": float(mean_iou(hits, unions)),
        "pixel_accuracy": 100 * int(hits.sum()) / max(int(matrix.sum()), 1),
        "iou": class_scores(matrix)["IoU"],
    }


def interval(per_image: list[np.ndarray]) -> list[float] | None:
    """Where 95% of the mIoUs lie when the images, given by their `overlaps`, are resampled."""
    if (count := len(per_image)) < 2:
        return None
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
    hits, unions = np.stack(per_image, 1).astype(float)
    return np.percentile(mean_iou(weights @ hits, weights @ unions), [2.5, 97.5]).tolist()

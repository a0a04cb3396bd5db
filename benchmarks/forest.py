"""The peer of microscopists: a random forest on ilastik's filter bank."""

from collections.abc import Callable

import cv2
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from c2a.data.masks import VOID

SIGMAS = (0.7, 1.0, 1.6, 3.5, 5.0, 10.0)
TREES, TRAINING_PIXELS = 100, 50_000


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(planes, (0, 0), sigma)


def eigenvalues(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> list[np.ndarray]:
    """Of the symmetric matrices [[a, b], [b, c]]."""
    middle, reach = (a + c) / 2, np.hypot((a - c) / 2, b)
    return [middle + reach, middle - reach]


def filter_bank(image: np.ndarray, stride: int = 1) -> np.ndarray:
    """Each channel's smoothing, gradient, Laplacian, DoG, Hessian and structure tensor."""
    pixels = image.astype(np.float32)
    features = [pixels]
    for sigma in SIGMAS:
        smooth = blur(pixels, sigma)
        x, y, xx, xy, yy = (
            cv2.Sobel(smooth, -1, *order) for order in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
        )
        features += [smooth, np.hypot(x, y), xx + yy, smooth - blur(pixels, 0.66 * sigma)]
        features += eigenvalues(xx, xy, yy)
        features += eigenvalues(*(blur(each, sigma / 2) for each in (x * x, x * y, y * y)))
    return np.concatenate([each[::stride, ::stride] for each in features], 2)


def train_forest(
    shots: list[tuple[np.ndarray, np.ndarray]], stride: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The forest predicts every `stride`th pixel of every `stride`th row."""
    cv2.setNumThreads(1)
    rng, features, labels = np.random.default_rng(0), [], []
    for image, mask in shots:
        chosen = rng.permutation(np.flatnonzero(mask != VOID))[: TRAINING_PIXELS // len(shots)]
        features.append(filter_bank(image).reshape(mask.size, -1)[chosen])
        labels.append(mask.ravel()[chosen])
    forest = RandomForestClassifier(TREES, random_state=0).fit(np.vstack(features), np.hstack(labels))

    def predict(image: np.ndarray) -> np.ndarray:
        bank = filter_bank(image, stride)
        return forest.predict(bank.reshape(-1, bank.shape[2])).reshape(bank.shape[:2])

    return predict

"""Simulates someone who labels with a brush: a few strokes inside each class, over 2% of the image."""

import cv2
import numpy as np

from c2a.data.masks import VOID

SHARE, BRUSH, LENGTH = 0.02, 3, 60
MOST_STROKES = 300


def strokes(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mask, void outside the strokes. Classes share the paint evenly, up to a third of their area."""
    painted = np.full_like(mask, VOID)
    classes, areas = np.unique(mask[mask != VOID], return_counts=True)
    paint = SHARE * mask.size
    for position, index in enumerate(np.argsort(areas)):
        inside = mask == classes[index]
        depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3).clip(max=BRUSH)
        starts = rng.choice(
            mask.size, MOST_STROKES, p=(depth.astype(float) ** 2 / np.sum(depth.astype(float) ** 2)).ravel()
        )
        canvas, wanted = np.zeros_like(mask), min(paint / (len(classes) - position), areas[index] / 3)
        for start in starts:
            for row, column in wander(depth, divmod(start, mask.shape[1]), rng):
                canvas[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 1
            if np.count_nonzero(canvas & inside) >= wanted:
                break
        painted[(canvas & inside) > 0] = classes[index]
        paint -= np.count_nonzero(canvas & inside)
    return painted


def wander(depth: np.ndarray, start: tuple[int, int], rng: np.random.Generator) -> list[tuple[int, int]]:
    """A path that turns a little at a time, and keeps away from the region's edge."""
    path, place, heading = [start], np.array(start, float), rng.uniform(0, 2 * np.pi)
    for _ in range(LENGTH // 2):
        headings = heading + rng.normal(0, 0.15) + np.array([0, -0.4, 0.4, -0.9, 0.9])
        ahead = place + 2 * np.stack([np.sin(headings), np.cos(headings)], 1)
        rows, columns = ahead.round().astype(int).clip(0, np.array(depth.shape) - 1).T
        best = depth[rows, columns].argmax()
        if not depth[rows[best], columns[best]]:
            break
        place, heading = ahead[best], headings[best]
        path.append((rows[best], columns[best]))
    return path

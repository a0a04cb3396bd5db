"""Tells the values that smoothing leaves along a mask's edges from values that someone drew."""

import numpy as np

MIDDLE = 128
MARGIN = 32  # levels by which JPEG and smoothing move flat black and white


def blended(pixels: np.ndarray, where: np.ndarray) -> np.ndarray:
    """For each pixel in `where`: does it lie between its two neighbours of a row or a column?"""
    rows, columns = np.nonzero(where)
    padded = np.pad(np.atleast_3d(pixels), ((1, 1), (1, 1), (0, 0)), "edge")
    own, found = padded[rows + 1, columns + 1], np.zeros(len(rows), bool)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        first, second = (padded[rows + 1 + sign * down, columns + 1 + sign * right] for sign in (1, -1))
        is_between = ((np.minimum(first, second) <= own) & (own <= np.maximum(first, second))).all(1)
        found |= is_between & (own != first).any(1) & (own != second).any(1)
    return found


def is_soft_black_and_white(grey: np.ndarray, is_lossy: bool) -> bool:
    """Black and white but for the edges: no area of grey, as a third class or a photograph would have."""
    counts = np.bincount(grey.ravel(), minlength=256)
    if is_lossy and not counts[1:].any():
        return True
    if not is_lossy and np.count_nonzero(counts[1:255]) < 2:
        return False
    if not counts[2 * MARGIN :].any() or 2 * counts[MARGIN:-MARGIN].sum() > grey.size:
        return False
    import cv2  # slow to import, and seldom needed

    is_grey = (grey >= MARGIN) & (grey <= 255 - MARGIN)
    is_flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= 4
    if (is_grey & is_flat).sum() > 4 + is_grey.sum() / 100:
        return False
    if is_lossy:
        return True
    return bool(blended(grey, is_grey if is_grey.any() else (grey > 0) & (grey < 255)).mean() >= 0.5)


def equal_neighbours(codes: np.ndarray, where: np.ndarray) -> np.ndarray:
    """For each pixel in `where`: how many of its eight neighbours have its value?"""
    rows, columns = np.nonzero(where)
    padded, own = np.pad(codes, 1, constant_values=-1), codes[where]
    found = np.full(len(own), -1, np.int8)
    for down, right in np.ndindex(3, 3):
        found += padded[rows + down, columns + right] == own
    return found

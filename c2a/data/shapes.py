"""Drawn shapes as pixels. Each is drawn in a window around it, so that many small ones stay quick."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as run_lengths

FARTHEST = 1e6
Size = tuple[int, int]  # height and width


class Region(NamedTuple):
    top: int
    left: int
    inside: np.ndarray

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.inside.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


def read_points(values: Any) -> np.ndarray:
    points = np.array(values, float).reshape(-1, 2)
    if not points.size or not (np.abs(points) < FARTHEST).all():  # drawing such a shape would never end
        raise ValueError("a coordinate is missing or far outside the image")
    return points


def placed(inside: np.ndarray, top: int, left: int, size: Size) -> Region:
    """Cut to the image, and to the rows and columns that it covers."""
    inside = inside[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    rows, columns = np.flatnonzero(inside.any(1)), np.flatnonzero(inside.any(0))
    if not rows.size:
        return Region(0, 0, np.zeros((0, 0), bool))
    cut = inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    return Region(max(top, 0) + int(rows[0]), max(left, 0) + int(columns[0]), cut)


def bounds(points: np.ndarray, margin: float, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """A window's corner and extent, as x and y."""
    ends = (points.min(0) - margin, points.max(0) + margin + 2)
    corner, end = (np.clip(each, 0, size[::-1]).astype(int) for each in ends)
    return corner, np.maximum(end - corner, 1)


def decoded(encoding: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return run_lengths.decode(encoding).view(bool)


def polygons(outlines: Sequence[np.ndarray], size: Size) -> Region:
    """Filled as pycocotools fills them. What is too thin to hold a pixel's centre becomes a line."""
    corner, (width, height) = bounds(np.vstack(outlines), 1, size)
    moved = [(outline - corner).ravel().tolist() for outline in outlines if len(outline) > 2]
    if moved:
        inside = decoded(run_lengths.merge(run_lengths.frPyObjects(moved, height, width)))
        if inside.any():
            return placed(inside, corner[1], corner[0], size)
    return outlined("line", outlines[0], size, 1)


def outlined(kind: str, points: np.ndarray, size: Size, width: int) -> Region:
    """Drawn as Pillow, and so labelme, draws it: the outline is inside. Lines and points get `width`."""
    if kind == "circle":
        radius = math.dist(*points)
        points = np.array([points[0] - radius, points[0] + radius])
    corner, extent = bounds(points, width, size)
    canvas, points = Image.new("1", tuple(extent)), points - corner
    pen, box = ImageDraw.Draw(canvas), [*points.min(0), *points.max(0)]
    if kind in ("circle", "rectangle"):
        (pen.ellipse if kind == "circle" else pen.rectangle)(box, fill=1, outline=1)
    elif kind == "polygon" and len(points) > 2:
        pen.polygon(points.ravel().tolist(), fill=1, outline=1)
    elif kind == "points" or not np.ptp(points, axis=0).any():
        for point in points:
            pen.ellipse([*(point - width // 2), *(point + width // 2)], fill=1, outline=1)
        pen.point(points.ravel().tolist(), fill=1)
    else:
        pen.line(points.ravel().tolist(), fill=1, width=width)
    return placed(np.asarray(canvas) > 0, corner[1], corner[0], size)


def turned(points: np.ndarray, degrees: float, pivot: np.ndarray | None = None) -> np.ndarray:
    """Clockwise on the screen, about the points' centre unless a pivot is given."""
    pivot = points.mean(0) if pivot is None else pivot
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return read_points((points - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot) if degrees else points


def box_corners(left: float, top: float, width: float, height: float) -> np.ndarray:
    return read_points(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * [width, height] + [left, top])


def ellipse_outline(x: float, y: float, radius_x: float, radius_y: float) -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, 360, endpoint=False)
    return read_points(np.c_[x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)])


def painted(values: np.ndarray, size: Size) -> Region:
    """The bright part of a picture of one class, whatever number stands for white in it."""
    if values.shape != size:
        raise ValueError(f"it is {values.shape[1]}x{values.shape[0]}, but its image is {size[1]}x{size[0]}")
    return placed(values > values.max() / 2, 0, 0, size)

"""Where a view or a crop lies in its image, as a 3 x 3 matrix.

It takes (row, column, 1) in the image to the same in the part, with positions as shares of the sides.
"""

import numpy as np

IDENTITY = np.eye(3)
MIRROR = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])
QUARTER_TURN = np.array([[0.0, -1, 1], [1, 0, 0], [0, 0, 1]])  # anticlockwise, as np.rot90 turns


def cut(top: float, left: float, height: float, width: float) -> np.ndarray:
    return np.array([[1 / height, 0, -top / height], [0, 1 / width, -left / width], [0, 0, 1]])


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def is_inside(points: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= 0) & (points <= 1)).all(-1))

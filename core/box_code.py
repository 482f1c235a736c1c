"""The nine numbers in which the network states an object's upright and oriented boxes.

    0, 1   the centre, in pixels
    2, 3   log width and log height of the upright box
    4      the mean of log length and log breadth of the oriented box
    5, 6   log(length / breadth) * (cos 2a, sin 2a), for the angle a
    7, 8   (cos 4a, sin 4a)

Every number is continuous in the box: nothing jumps where the angle wraps or a box becomes square.
The last pair keeps a square's angle, for which the pair before it is zero.
"""

import numpy as np

from hullspot.core.geometry import corners_of_rectangles, rectangles_of_corners, sizes_of_xyxy

CODE_SIZE = 9
_LOG_LIMIT = 9.0


def encode_boxes(xyxy: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """[N, 4] and [N, 4, 2] -> [N, CODE_SIZE]. The upright box gives the centre."""
    _, sides, angles = rectangles_of_corners(corners)
    log_sides = np.log(np.maximum(sides, 1))
    elongation = log_sides[:, 0] - log_sides[:, 1]
    return np.column_stack([
        (xyxy[:, :2] + xyxy[:, 2:]) / 2,
        np.log(np.maximum(sizes_of_xyxy(xyxy), 1)),
        log_sides.mean(1),
        elongation * np.cos(2 * angles),
        elongation * np.sin(2 * angles),
        np.cos(4 * angles),
        np.sin(4 * angles),
    ])  # fmt: skip


def decode_boxes(code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, CODE_SIZE] -> upright boxes [N, 4] and oriented boxes [N, 4, 2]."""
    centres, half = code[:, :2], _exp(code[:, 2:4]) / 2
    twice = code[:, 5] + 1j * code[:, 6]
    angles = np.angle(twice * twice + code[:, 7] + 1j * code[:, 8]) / 4
    elongation = (twice * np.exp(-2j * angles)).real
    sides = _exp(code[:, 4:5] + elongation[:, None] * (0.5, -0.5))
    return np.concatenate([centres - half, centres + half], 1), corners_of_rectangles(centres, sides, angles)


def breadths(code: np.ndarray) -> np.ndarray:
    """The short side of each oriented box, without decoding it."""
    return _exp(code[:, 4] - np.hypot(code[:, 5], code[:, 6]) / 2)


def _exp(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(logs, _LOG_LIMIT))

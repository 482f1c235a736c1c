"""Affine transforms of pixels, in the coordinates that boxes use."""

import cv2
import numpy as np

_RIGHT_SHARE = 0.3


def similarity(source: np.ndarray, target: np.ndarray, zoom: float, angle: float, mirror: bool = False) -> np.ndarray:
    """The matrix [2, 3] that mirrors, turns and zooms about `source`, and moves it to `target`."""
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * (-1 if mirror else 1, 1)
    return np.column_stack([linear, target - linear @ source])


def rotations(angles: np.ndarray) -> np.ndarray:
    """[N] -> [N, 2, 2]"""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)


def warp(
    pixels: np.ndarray, matrix: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """Transform a picture into one of (width, height)."""
    # OpenCV puts whole coordinates at the centres of pixels; boxes put them at the corners.
    centred = np.column_stack([matrix[:, :2], matrix[:, 2] + matrix[:, :2].sum(1) / 2 - 0.5])
    return cv2.warpAffine(pixels, centred, size, flags=cv2.INTER_LINEAR, borderMode=border)


def target_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the transform takes each point: [..., 2] for both."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def source_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the transform took each point from: [..., 2] for both."""
    return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T


def random_angle(rng: np.random.Generator, right_only: bool = False) -> float:
    """Right angles come often, because they keep an upright box exactly as it was drawn."""
    if right_only or rng.random() < _RIGHT_SHARE:
        return float(rng.integers(4) * np.pi / 2)
    return rng.uniform(0, 2 * np.pi)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))

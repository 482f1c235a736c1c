"""Affine transforms of pixels, in the coordinates that boxes use."""

import cv2
import numpy as np


def similarity(source: np.ndarray, target: np.ndarray, zoom: float, angle: float, mirror: bool = False) -> np.ndarray:
    """The matrix [2, 3] that mirrors, turns and zooms about `source`, and moves it to `target`."""
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * (-1 if mirror else 1, 1)
    return np.column_stack([linear, target - linear @ source])


def warp(
    pixels: np.ndarray, matrix: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """Transform a picture into one of (width, height)."""
    # OpenCV puts whole coordinates at the centres of pixels; boxes put them at the corners.
    centred = np.column_stack([matrix[:, :2], matrix[:, 2] + matrix[:, :2].sum(1) / 2 - 0.5])
    return cv2.warpAffine(pixels, centred, size, flags=cv2.INTER_LINEAR, borderMode=border)


def source_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the transform took each point from: [..., 2] for both."""
    return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))

"""Invented kinds of object. They teach boxes and support matching that hold for classes never seen."""

from collections.abc import Sequence

import cv2
import numpy as np

from hullspot.core.geometry import DRAWING_SHIFT, bounds, drawing_points
from hullspot.core.sampling import pick
from hullspot.train.data.colours import recolour
from hullspot.train.data.objects import Objects, rounded_square
from hullspot.train.data.pasting import Cutout
from hullspot.train.data.scenes import Scene
from hullspot.train.data.warps import log_uniform, similarity, warp

_RIM_PX = 3


def invent_kind(class_id: int, scenes: Sequence[Scene], rng: np.random.Generator) -> Cutout:
    """A random silhouette, filled with a piece of a scene or with paint, and marked."""
    length = log_uniform(rng, 18, 100)
    sides = np.array([length, max(length / (log_uniform(rng, 1, 7) if rng.random() < 0.6 else 1), 5)])
    silhouette = _silhouette(rng)
    extent = bounds(silhouette)
    silhouette = (silhouette - extent[:2]) / (extent[2:] - extent[:2]) * sides + _RIM_PX
    width, height = (np.ceil(sides) + 2 * _RIM_PX).astype(int).tolist()
    alpha = np.zeros((height, width), np.uint8)
    points = drawing_points(silhouette)
    cv2.fillPoly(alpha, [points], (255,), cv2.LINE_AA, shift=DRAWING_SHIFT)
    pixels = _surface(pick(scenes, rng).pixels, (width, height), rng)
    if rng.random() < 0.3:
        cv2.polylines(pixels, [points], True, _paint(rng), 2, cv2.LINE_AA, shift=DRAWING_SHIFT)
    softness = rng.uniform(0.4, 0.9)
    pixels, alpha = (cv2.GaussianBlur(layer, (3, 3), softness) for layer in (pixels, alpha))
    return Cutout(pixels, alpha, Objects.single(class_id, bounds(silhouette), silhouette))


def _silhouette(rng: np.random.Generator) -> np.ndarray:
    """A rounded box, perhaps tapered, or a polygon that is symmetric about its long axis."""
    if rng.random() < 0.6:
        points = rounded_square(log_uniform(rng, 1.6, 40))
        points[:, 1] *= 1 - rng.choice([0, rng.uniform(0, 1.6)]) * np.maximum(points[:, 0], 0)
        return points
    count = rng.integers(3, 10)
    turns = (np.arange(count) + rng.uniform(0.1, 0.9, count)) * np.pi / count
    half = np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(rng.uniform(0.1, 0.8), 1, (count, 1))
    return np.concatenate([half, half[::-1] * (1, -1)])


def _surface(donor: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    source = rng.uniform(0, donor.shape[1::-1])
    matrix = similarity(source, np.array(size) / 2, log_uniform(rng, 0.4, 1.2), rng.uniform(0, 2 * np.pi))
    texture = recolour(warp(donor, matrix, size, cv2.BORDER_REFLECT), rng, 2.0)
    share = rng.uniform(0.2, 0.9)
    pixels = (texture * (1 - share) + np.array(_paint(rng)) * share).astype(np.uint8)
    for _ in range(rng.integers(0, 7)):
        start, end = rng.integers(0, size, (2, 2)).tolist()
        if rng.random() < 0.5:
            cv2.rectangle(pixels, start, end, _paint(rng), int(rng.choice([1, cv2.FILLED])))
        else:
            cv2.circle(pixels, start, int(rng.integers(1, min(size) // 3 + 1)), _paint(rng), cv2.FILLED, cv2.LINE_AA)
    return pixels


def _paint(rng: np.random.Generator) -> list[float]:
    return np.clip(rng.uniform(20, 280) + rng.normal(0, rng.choice([8, 45]), 3), 0, 255).tolist()

"""Random changes of light and sensor."""

import cv2
import numpy as np

from hullspot.train.data.warps import log_uniform

_GREY = np.full((3, 3), 1 / 3)
_ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


def recolour(pixels: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Vary hue, saturation, contrast and brightness."""
    hue = rng.normal(0, 0.25 * strength) if rng.random() > 0.08 * strength else rng.uniform(-np.pi, np.pi)
    saturation = np.exp(rng.normal(0, 0.35 * strength)) * (rng.random() > 0.08 * strength)
    mix = _GREY + saturation * (np.cos(hue) * (np.eye(3) - _GREY) + np.sin(hue) * _ABOUT_GREY)
    contrast, gain = np.exp(rng.uniform(-0.35, 0.3, 2) * strength)
    offset = np.full(3, np.mean(cv2.mean(pixels)[:3]) * (1 - contrast))
    return cv2.transform(pixels, gain * np.column_stack([contrast * mix, offset]))


def degrade(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then blur, sharpen or add grain."""
    choice = rng.random()
    if choice < 0.2:
        blurred = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.2))
        return blurred if choice < 0.1 else cv2.addWeighted(pixels, 1.8, blurred, -0.8, 0)
    if choice < 0.32:
        side = round(len(pixels) / log_uniform(rng, 1, 3))
        grain = 1 + log_uniform(rng, 0.03, 0.3) * rng.standard_normal((side, side), np.float32)
        return cv2.convertScaleAbs(pixels * cv2.resize(grain, pixels.shape[1::-1])[..., None])
    return pixels

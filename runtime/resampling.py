"""The one way in which pixels change scale, for teaching and detecting alike."""

import cv2
import numpy as np


def resample(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize bilinearly, after halving for as long as bilinear would skip pixels."""
    while pixels.shape[1] > 2 * width and pixels.shape[0] > 2 * height:
        half = ((pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2)
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    if pixels.shape[:2] == (height, width):
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)

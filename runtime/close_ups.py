"""Close-ups of oriented boxes, each turned to lie along the picture and stretched to fill it."""

import cv2
import numpy as np

from hullspot.core.geometry import rectangles_of_corners
from hullspot.runtime.resampling import resample

WIDTH_PX, HEIGHT_PX = 140, 70
_CONTEXT, _RIM_PX = np.array([1.15, 1.3]), 8  # along and across


def close_ups(pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """[H, W, 3] and oriented boxes [N, 4, 2] -> [N, HEIGHT_PX, WIDTH_PX, 3]. The picture's edge is drawn out."""
    views = np.empty((len(corners), HEIGHT_PX, WIDTH_PX, 3), np.uint8)
    for view, centre, sides, angle in zip(views, *rectangles_of_corners(corners), strict=True):
        seen = sides * _CONTEXT + _RIM_PX
        # Cut at about the picture's own resolution, so that reducing it skips no pixels.
        size = np.array([WIDTH_PX, HEIGHT_PX]) * int(np.clip((seen / view.shape[1::-1]).max() + 0.6, 1, 4))
        cos, sin = np.cos(angle), np.sin(angle)
        axes = np.array([[cos, -sin], [sin, cos]]) * seen / size
        matrix = np.column_stack([axes, centre - 0.5 - axes @ (size - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(pixels, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        view[:] = resample(cut, WIDTH_PX, HEIGHT_PX)
    return views

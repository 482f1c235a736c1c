"""How the camera moved between two frames."""

import cv2
import numpy as np

from hullspot.runtime.sources.frame import Raster

_THUMBNAIL_PX = 192
_SMALLEST_PX = 16
_GRID = 7
_AGREEING = 9  # of the grid's points. Fewer may agree by chance.
_CLEAR_PEAK = 0.1  # Unrelated frames correlate at about 0.05.
_MOST_ZOOM = 1.25  # between two frames


class Camera:
    """Estimates the motion of the background, on thumbnails.

    Phase correlation finds a jump of any length, and needs no more texture than a few hulls. Optical flow then adds
    rotation and zoom. It is taken on a grid, because the strongest corners are often a camera's burnt-in text.
    """

    def __init__(self) -> None:
        self._last = np.zeros((0, 0), np.uint8)
        self._last_size = np.ones(2)

    def move(self, raster: Raster, measure: bool = True) -> np.ndarray:
        """The affine map [2, 3] from the pixels of the frame before to this one's. Unmeasured, it only rescales."""
        size = np.array([raster.extent.width, raster.extent.height])
        before, size_before = self._last, self._last_size
        self._last, self._last_size = _thumbnail(raster), size
        comparable = measure and before.shape == self._last.shape
        motion = _motion(before, self._last) if comparable else np.eye(2, 3)
        cells = np.array(self._last.shape[::-1])
        return motion * (size / cells)[:, None] * (*(cells / size_before), 1)


def _thumbnail(raster: Raster) -> np.ndarray:
    extent = raster.extent
    sides = extent.scaled_size(min(1, _THUMBNAIL_PX / max(extent.width, extent.height)))
    width, height = (cv2.getOptimalDFTSize(max(side, _SMALLEST_PX) // 2) * 2 for side in sides)
    return cv2.cvtColor(raster.read(extent, width, height), cv2.COLOR_RGB2GRAY)


def _motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    height, width = after.shape
    window = cv2.createHanningWindow((width, height), cv2.CV_32F)
    centred = (image.astype(np.float32) - cv2.mean(image)[0] for image in (before, after))
    shift, peak = cv2.phaseCorrelate(*centred, window)  # type: ignore[call-overload]
    jump = np.column_stack([np.eye(2), shift if peak > _CLEAR_PEAK else (0, 0)])
    points = ((np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) / _GRID * (width, height)).astype(np.float32, "C")
    guess = (points + jump[:, 2]).astype(np.float32)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, guess, winSize=(16, 16), maxLevel=1, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    found = np.flatnonzero(status)
    if len(found) < _AGREEING:
        return jump
    motion, agree = cv2.estimateAffinePartial2D(points[found], moved[found], ransacReprojThreshold=0.5, maxIters=100)
    if motion is None or agree.sum() < _AGREEING or not 1 / _MOST_ZOOM < np.hypot(*motion[0, :2]) < _MOST_ZOOM:
        return jump
    return motion

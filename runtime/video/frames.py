"""Decoded frames, whose pixels are converted only if they are looked at."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hullspot.runtime.resampling import resample
from hullspot.runtime.sources.frame import ArrayRaster, Frame
from hullspot.runtime.tiling import Window

if TYPE_CHECKING:
    import av

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True, eq=False)
class VideoFrame(Frame):
    """`index` counts every frame that was decoded, so it skips those that a live source dropped."""

    duration_s: float | None = None
    decoded_at: float = 0.0  # by time.monotonic()
    dropped: int = 0  # frames of this source, so far
    reconnections: int = 0

    @property
    def pixels(self) -> np.ndarray:
        """The upright frame, in RGB: [height, width, 3]."""
        extent = self.raster.extent
        return self.raster.read(extent, extent.width, extent.height)


class PictureRaster:
    """A decoder's picture, turned as its rotation tag says."""

    def __init__(self, picture: "av.VideoFrame", quarter_turns: int) -> None:
        self._picture, self._turn = picture, _TURNS.get(quarter_turns)
        self._converted: ArrayRaster | None = None
        self._reduced: np.ndarray | None = None
        sides = (picture.width, picture.height)
        self.extent = Window(0, 0, *(sides[::-1] if quarter_turns % 2 else sides))

    def read(self, window: Window, width: int, height: int) -> np.ndarray:
        if self._converted is None:
            pixels = self._picture.to_ndarray(format="rgb24", threads=1)
            self._converted = ArrayRaster(pixels if self._turn is None else cv2.rotate(pixels, self._turn))
        if window != self.extent or (width, height) == (window.width, window.height):
            return self._converted.read(window, width, height)
        # The tracker's thumbnail is made from the network's input, at a fraction of the cost.
        if self._reduced is None or self._reduced.shape[1] < width:
            self._reduced = self._converted.read(window, width, height)
        return resample(self._reduced, width, height)

"""A raster that stands for a larger or smaller one."""

import numpy as np

from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Window


class ResizedRaster:
    def __init__(self, raster: Raster, width: int, height: int) -> None:
        self._raster, self.extent = raster, Window(0, 0, width, height)

    def read(self, window: Window, width: int, height: int) -> np.ndarray:
        size = np.array(self._raster.extent.xyxy[2:])
        start, stop = np.round(np.reshape(window.xyxy, (2, 2)) * size / self.extent.xyxy[2:]).astype(int)
        start = np.minimum(start, size - 1)
        return self._raster.read(Window(*start.tolist(), *np.maximum(stop, start + 1).tolist()), width, height)

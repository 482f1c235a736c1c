"""A scene as 8-bit RGB, window by window."""

import threading

import cv2
import numpy as np

from hullspot.runtime.geo.georeferencing import read_ground
from hullspot.runtime.resampling import resample
from hullspot.runtime.scenes.sampling import sample_patches
from hullspot.runtime.scenes.stack import Stack
from hullspot.runtime.scenes.stretch import Stretch, fit_stretch
from hullspot.runtime.sources.frame import SceneRaster
from hullspot.runtime.tiling import Window

_MOST_PIXELS = 4096**2  # are read at full resolution for one window; GDAL reduces a larger one as it reads


class GdalRaster(SceneRaster):
    def __init__(self, stack: Stack, bands: tuple[str, ...], method: str) -> None:
        self._stack = stack
        self.extent, self.bands, self.ground = stack.extent, bands, read_ground(stack.finest)
        self.stretch = "none" if stack.is_8_bit or stack.palette is not None else method
        self._fitted: Stretch | None = None
        self._lock = threading.Lock()

    def read_valid(self, window: Window, width: int, height: int) -> tuple[np.ndarray, np.ndarray | None]:
        if self._stack.is_unwritten(window):
            return _nothing(width, height)
        stretch = None if self.stretch == "none" else self._fit()
        small = window.width * window.height <= max(_MOST_PIXELS, width * height)
        finer = 2 if 4 * width * height <= _MOST_PIXELS else 1
        size = (window.width, window.height) if small else (finer * width, finer * height)
        planes, valid = self._stack.read(window, *size)
        if valid is not None and not valid.any():
            return _nothing(width, height)
        if self._stack.palette is not None:
            pixels = self._stack.palette.take(planes[0], axis=0, mode="clip")
        else:
            pixels = cv2.merge(stretch(planes) if stretch else planes)
        if valid is not None:
            # Black would make an edge, which a network takes for a quay or a hull.
            pixels[~valid] = np.median(pixels[valid][:: max(1, np.count_nonzero(valid) // 4096)], axis=0)
            valid = cv2.resize(valid.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        pixels = resample(pixels, width, height)
        return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), valid

    def _fit(self) -> Stretch:
        """Once, when pixels are first asked for."""
        with self._lock:
            if self._fitted is None:
                self._mark_collar()
                count = len(self._stack.nodata)
                patches = sample_patches(self._stack) or [([np.zeros((1, 1))] * count, None)]
                self._fitted = fit_stretch(patches, self.stretch)
            return self._fitted

    def _mark_collar(self) -> None:
        """Many files declare no nodata, and have a collar of zeros all the same. A corner shows it."""
        if None not in self._stack.nodata:
            return
        width, height = self.extent.width, self.extent.height
        across, down = min(width, 16), min(height, 16)
        for left, top in ((0, 0), (width - across, 0), (0, height - down), (width - across, height - down)):
            planes, _ = self._stack.read(Window(left, top, left + across, top + down), across, down)
            if not np.any(planes):
                self._stack.nodata = [0] * len(planes)
                return


def _nothing(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)

"""Raster in, finds out: tiles, the backend, decoding and merging."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import bounds
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.decoding import decode_tile
from hullspot.runtime.seams import merge_tiles
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import TILE_PX, Window, overlap_for, padded, plan_windows

SCALE_LIMITS = (1 / 256, 16.0)


@dataclass(frozen=True)
class DetectSettings:
    min_score: float | None = None  # in place of the model's threshold for each class
    scale: float | None = None  # in place of the model's working scale
    tile_px: int = TILE_PX

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise HullspotError(f"the minimum score must be between 0 and 1, not {self.min_score}.")
        if self.scale is not None and not SCALE_LIMITS[0] <= self.scale <= SCALE_LIMITS[1]:
            raise HullspotError(f"the scale must be between 1/256 and 16, not {self.scale}.")


class Pipeline:
    def __init__(self, backend: Backend, info: ModelInfo, settings: DetectSettings) -> None:
        self._backend = backend
        self._names = info.names
        self._scale = settings.scale or info.scale
        self._tile_px = settings.tile_px
        self._overlap_px = overlap_for(info.longest_px, settings.tile_px)
        self._oriented = np.array([taught.oriented for taught in info.classes])
        chosen = settings.min_score
        self._thresholds = np.array([one.threshold if chosen is None else chosen for one in info.classes], np.float32)

    def __call__(self, raster: Raster) -> Detections:
        extent = raster.extent
        windows = plan_windows(extent.width, extent.height, self._scale, self._tile_px, self._overlap_px)
        found = merge_tiles([self._detect_in(raster, window) for window in windows], windows, extent, self._scale)
        if not len(found):
            return found
        # An oriented box stays a rectangle, so at the image's edge it may reach outside, and its bounds with it.
        tight = np.minimum(np.maximum(found.xyxy, 0), (extent.width, extent.height) * 2)
        return replace(found, xyxy=np.where(self._oriented[found.class_ids, None], bounds(found.corners), tight))

    def _detect_in(self, raster: Raster, window: Window) -> Detections:
        width, height = window.scaled_size(self._scale)
        scores, code = self._backend.run(pad_tile(raster.read(window, width, height))[None])
        found = decode_tile(scores[0], code[0], self._thresholds, self._names, (width, height))
        if not len(found):
            return found
        step, origin = (window.width / width, window.height / height), (window.left, window.top)
        return replace(found, xyxy=found.xyxy * (step * 2) + origin * 2, corners=found.corners * step + origin)


def pad_tile(pixels: np.ndarray) -> np.ndarray:
    """Add black on the right and below, up to a size that the network takes."""
    below, right = (padded(side) - side for side in pixels.shape[:2])
    if below or right:
        return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT)
    return np.ascontiguousarray(pixels)

"""Raster in, finds out: tiles, the backend, decoding and merging."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import bounds, place, rectangles_of_corners
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import with_progress
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.backends.feeding import run_tiles
from hullspot.runtime.decoding import decode_tile, with_runners_up
from hullspot.runtime.scales import SCALE_LIMITS, check_gsd, pixel_m, zoom_to
from hullspot.runtime.seams import merge_tiles
from hullspot.runtime.sources.frame import Raster, SceneRaster, ground_of
from hullspot.runtime.tiling import TILE_PX, Pair, Window, overlap_for, plan_windows
from hullspot.runtime.verifying import least_first_score, verify

if TYPE_CHECKING:
    from hullspot.runtime.geo.areas import Areas, SearchArea

Tile = tuple[np.ndarray, np.ndarray | None]  # pixels, and the mask of those that hold data
_MANY_TILES, _MOST_TILES = 32, 10**6
_PROBES = np.array([(along, across) for along in (-0.5, -0.25, 0, 0.25, 0.5) for across in (-0.5, 0, 0.5)])
_GAP_MARGIN_PX = 3
_FOR_SCORING = 0.009  # Under this minimum score, an object is also reported as the other classes that it may be.


class UnsuitedError(HullspotError):
    """An image does not suit the model or the settings. The message goes on from the image's name."""


@dataclass(frozen=True)
class DetectSettings:
    min_score: float | None = None  # in place of the model's threshold for each class
    scale: float | None = None  # in place of the scale that follows from the model and the ground resolution
    gsd_m: float | None = None  # of images that have no georeferencing
    areas: "Areas | None" = None

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise HullspotError(f"the minimum score must be between 0 and 1, not {self.min_score}.")
        if self.scale is not None and not SCALE_LIMITS[0] <= self.scale <= SCALE_LIMITS[1]:
            raise HullspotError(f"the scale must be between 1/256 and 16, not {self.scale}.")
        check_gsd(self.gsd_m)


@dataclass(frozen=True)
class Plan:
    extent: Window
    scale: Pair
    windows: list[Window]  # without those outside the area
    area: "SearchArea | None" = None


class Pipeline:
    """A call is `plan`, `detect_in` and `merge`. A cluster spreads the second over its workers."""

    def __init__(
        self,
        backend: Backend,
        info: ModelInfo,
        settings: DetectSettings,
        tile: tuple[int, int] | None = None,
        verifier: Backend | None = None,
    ) -> None:
        """`tile` is the largest width and height that the backend takes, if it has a limit."""
        if settings.gsd_m and not (info.gsd_m or settings.scale):
            raise HullspotError(
                "the model does not know the ground resolution of its shots, so --gsd cannot be matched to it. "
                "Teach with --gsd, or give --scale."
            )
        self._backend, self._verifier, self._info, self._settings = backend, verifier, info, settings
        self._names, self._nothing = info.names, Detections.empty(info.names)
        self._tile = tile or (TILE_PX, TILE_PX)
        self._overlap_px = overlap_for(info.longest_px, min(self._tile))
        self._oriented = np.array([taught.oriented for taught in info.classes])
        self._taught = np.array([taught.threshold for taught in info.classes], np.float32)
        self.thresholds = self._taught if settings.min_score is None else np.full_like(self._taught, settings.min_score)

    def __call__(self, raster: Raster, share: float = 1.0, progress: bool = False) -> Detections:
        """`share` lowers the thresholds for a tracker, which wants no runners-up. `progress` shows a bar."""
        plan = self.plan(raster)
        return self.merge(plan, self.detect_in(raster, plan.windows, plan.scale, share, progress), share < 1)

    def through(self, wrap: Callable[[str, Backend], Backend]) -> "Pipeline":
        """The same pipeline, with each of its graphs wrapped under its name."""
        verifier = self._verifier and wrap("second graph", self._verifier)
        return Pipeline(wrap("network", self._backend), self._info, self._settings, self._tile, verifier)

    def plan(self, raster: Raster) -> Plan:
        extent, scale = raster.extent, self._scale_for(raster)
        if extent.width * scale[0] * extent.height * scale[1] > _MOST_TILES * self._tile[0] * self._tile[1]:
            raise UnsuitedError(f"would take over a million tiles at a scale of {scale[0]:.3g}. Split it.")
        windows = plan_windows(extent.width, extent.height, scale, self._tile, self._overlap_px)
        if self._settings.areas is None:
            return Plan(extent, scale, windows)
        if not (ground := ground_of(raster)):
            raise UnsuitedError("has no georeferencing, which --within and --exclude need.")
        area = self._settings.areas.over(ground, extent)
        return Plan(extent, scale, [window for window in windows if area.touches(window)], area)

    def detect_in(
        self, raster: Raster, windows: Sequence[Window], scale: Pair, share: float = 1.0, progress: bool = False
    ) -> list[Detections]:
        """Each window's finds, in the source's pixels. The network does not run on one without data."""
        if isinstance(raster, SceneRaster):
            tiles = _read_ahead(raster, windows, scale)
        else:
            tiles = ((raster.read(window, *window.scaled_size(scale)), None) for window in windows)
        if progress and len(windows) >= _MANY_TILES:
            tiles = with_progress(tiles, "tiles", len(windows))
        work = (
            ((index, pixels, valid), pixels)
            for index, (pixels, valid) in enumerate(tiles)
            if valid is None or valid.any()
        )
        parts, thresholds = [self._nothing] * len(windows), self.thresholds * share
        first = thresholds if self._verifier is None else np.full_like(thresholds, least_first_score(thresholds.min()))
        for (index, pixels, valid), scores, code in run_tiles(self._backend, work, float(first.min())):
            size = windows[index].scaled_size(scale)
            if len(found := decode_tile(scores, code, first, self._names, size)):
                found = found if valid is None else found[~_on_gaps(found.corners, valid)]
                found = found if self._verifier is None else verify(self._verifier, pixels, found, thresholds)
                parts[index] = _in_source(found, windows[index], size)
        return parts

    def merge(self, plan: Plan, parts: Sequence[Detections], one_class: bool = False) -> Detections:
        if not any(parts):
            return self._nothing
        found = merge_tiles(parts, plan.windows, plan.extent, min(plan.scale))
        if plan.area:
            found = found[plan.area.holds(found.corners.mean(1))]
        if (least := float(self.thresholds.max())) < _FOR_SCORING and not one_class:
            found = with_runners_up(found, least, self._taught)
        # An oriented box stays a rectangle, so at the image's edge it may reach outside, and its bounds with it.
        tight = np.minimum(np.maximum(found.xyxy, 0), (plan.extent.width, plan.extent.height) * 2)
        return replace(found, xyxy=np.where(self._oriented[found.class_ids, None], bounds(found.corners), tight))

    def _scale_for(self, raster: Raster) -> Pair:
        if self._settings.scale:
            return self._settings.scale, self._settings.scale
        size_m = pixel_m(raster, self._settings.gsd_m)
        across, down = (self._info.scale * zoom for zoom in zoom_to(self._info.gsd_m, size_m))
        if size_m and not SCALE_LIMITS[0] <= min(across, down) <= max(across, down) <= SCALE_LIMITS[1]:
            taught = f"the {self._info.gsd_m:.3g} m" if self._info.gsd_m else "the square ones"
            raise UnsuitedError(
                f"has pixels of {size_m[0]:.3g} x {size_m[1]:.3g} m, too far from {taught} that the model was "
                "taught on. Teach on imagery like it, or give --scale."
            )
        return across, down


def _read_ahead(raster: SceneRaster, windows: Sequence[Window], scale: Pair) -> Iterator[Tile]:
    """The next tile is read while the network runs on this one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        waiting = []
        for window in windows:
            waiting.append(reader.submit(raster.read_valid, window, *window.scaled_size(scale)))
            if len(waiting) > 1:
                yield waiting.pop(0).result()
        yield from (tile.result() for tile in waiting)


def _in_source(found: Detections, window: Window, size: tuple[int, int]) -> Detections:
    step, origin = (window.width / size[0], window.height / size[1]), (window.left, window.top)
    return replace(found, xyxy=found.xyxy * (step * 2) + origin * 2, corners=found.corners * step + origin)


def _on_gaps(corners: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A mask of the boxes that touch nodata. One stray pixel of it does not count."""
    centres, sides, angles = rectangles_of_corners(corners)
    probes = place(_PROBES, centres, sides + 2 * _GAP_MARGIN_PX, angles).astype(int)
    x, y = np.clip(probes, 0, np.array(valid.shape[::-1]) - 1).T
    return (~valid[y, x]).sum(0) > 1

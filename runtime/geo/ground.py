"""Between a scene's pixels and the Earth."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError

from hullspot.core.errors import HullspotError
from hullspot.runtime.geo.ellipsoid import east_north_m, wrapped
from hullspot.runtime.tiling import Window

WGS84 = "EPSG:4326"
Mapping = Callable[[np.ndarray], np.ndarray]  # of points [N, 2]


class Ground:
    """Points are [..., 2], with x or longitude first in every CRS. One that has no place in a CRS becomes infinite."""

    def __init__(self, crs: CRS, forward: Mapping, backward: Mapping, extent: Window) -> None:
        self.crs, self._forward, self._backward = crs, forward, backward
        self._centre = np.array([[extent.width / 2, extent.height / 2]])

    def to_crs(self, pixels: np.ndarray, crs: Any = WGS84) -> np.ndarray:
        """Where pixels lie. `crs` is all that rasterio takes: a code, WKT or a CRS."""
        points = reproject(self._forward(pixels.reshape(-1, 2).astype(float)), self.crs, crs)
        if _as_crs(crs).is_geographic:
            points[:, 0] = _wrapped_finite(points[:, 0], 0.0)
        return points.reshape(pixels.shape)

    def to_pixels(self, points: np.ndarray, crs: Any = WGS84) -> np.ndarray:
        own = reproject(points.reshape(-1, 2), crs, self.crs)
        if self.crs.is_geographic:
            own[:, 0] = _wrapped_finite(own[:, 0], self._forward(self._centre)[0, 0])
        placed = np.isfinite(own).all(1)
        own[placed] = self._backward(own[placed])
        return own.reshape(points.shape)

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        """The true width and height of the central pixel."""
        places = self.to_crs(self._centre + np.array([[0, 0], [1, 0], [0, 1]]))
        with np.errstate(invalid="ignore"):
            width, height = np.linalg.norm(east_north_m(places[:1], places[1:]), axis=1).tolist()
        return width, height

    @property
    def gsd_m(self) -> float:
        """The side of a square pixel of the same area."""
        return float(np.sqrt(np.prod(self.pixel_m)))


def reproject(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """[N, 2] -> a new [N, 2]."""
    source, target = _as_crs(source), _as_crs(target)
    if not len(points) or source == target:
        return np.array(points, float)
    try:
        with rasterio.Env():
            return np.array(rasterio.warp.transform(source, target, points[:, 0], points[:, 1])).T
    except CPLE_BaseError:  # One point outside a projection's domain fails them all.
        if len(points) == 1:
            return np.full((1, 2), np.inf)
        return np.concatenate([reproject(half, source, target) for half in np.array_split(points, 2)])


def _as_crs(crs: Any) -> CRS:
    try:
        return CRS.from_user_input(crs)
    except CRSError as error:
        raise HullspotError(f"the coordinate system {str(crs)[:80]} is unknown ({error}).") from error


def _wrapped_finite(longitudes: np.ndarray, around: float) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(longitudes), wrapped(longitudes, around), np.inf)

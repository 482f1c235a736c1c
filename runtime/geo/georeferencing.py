"""The ways in which a file says where it lies: a transform, control points, or rational polynomials."""

import math
import threading
from functools import partial
from typing import Any

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import Affine, GCPTransformer, RPCTransformer

from hullspot.core.sampling import spread_out
from hullspot.runtime.geo.ground import WGS84, Ground, reproject
from hullspot.runtime.tiling import Window

_MOST_CONTROL_POINTS = 1000  # The time to fit a spline grows with their cube.


def read_ground(dataset: DatasetReader) -> Ground | None:
    """None unless the pixels really have a place on Earth."""
    extent, (points, points_crs) = Window(0, 0, dataset.width, dataset.height), dataset.gcps
    transform = dataset.transform
    if _is_earthly(dataset.crs) and not (transform.is_identity or transform.is_degenerate):
        ground = Ground(dataset.crs, partial(_apply, transform), partial(_apply, ~transform), extent)
    elif _is_earthly(points_crs) and len(points) >= 3:
        ground = ground_of_control_points(points, points_crs, extent)
    elif dataset.rpcs:
        fitted = _Fitted(RPCTransformer(dataset.rpcs))
        ground = Ground(CRS.from_user_input(WGS84), fitted.forward, fitted.backward, extent)
    else:
        return None
    latitude = ground.to_crs(np.array([extent.width, extent.height]) / 2)[1]
    return ground if abs(latitude) <= 90 and all(0 < side < math.inf for side in ground.pixel_m) else None


def ground_of_control_points(points: list[GroundControlPoint], crs: CRS, extent: Window) -> Ground:
    """A thin-plate spline, in a plane that touches the Earth at the scene: degrees bend, and jump at 180°."""
    points = spread_out(list({(point.row, point.col): point for point in points}.values()), _MOST_CONTROL_POINTS)
    places = reproject(np.array([(point.x, point.y) for point in points]), crs, WGS84)
    longitude, latitude = places[len(places) // 2]
    plane = CRS.from_dict(proj="aeqd", lon_0=float(longitude), lat_0=float(latitude), datum="WGS84")
    metres = reproject(places, WGS84, plane).tolist()
    local = [GroundControlPoint(point.row, point.col, x, y, 0) for point, (x, y) in zip(points, metres, strict=True)]
    fitted = _Fitted(GCPTransformer(local, tps=True))
    return Ground(plane, fitted.forward, fitted.backward, extent)


class _Fitted:
    """One of GDAL's transformers, on arrays [N, 2]."""

    def __init__(self, transformer: Any) -> None:
        self._transformer, self._lock = transformer, threading.Lock()

    def forward(self, pixels: np.ndarray) -> np.ndarray:
        with self._lock, rasterio.Env():
            return np.column_stack(self._transformer.xy(*pixels.T[::-1], offset="ul")) if len(pixels) else pixels

    def backward(self, points: np.ndarray) -> np.ndarray:
        with self._lock, rasterio.Env():
            return np.column_stack(self._transformer.rowcol(*points.T, op=float)[::-1]) if len(points) else points


def _apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(transform[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


def _is_earthly(crs: CRS | None) -> bool:
    return bool(crs and (crs.is_geographic or crs.is_projected))

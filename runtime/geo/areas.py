"""The part of a scene to search: inside some vector files' polygons, and outside others'."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.geometry import bounds
from hullspot.runtime.geo.ellipsoid import wrapped
from hullspot.runtime.geo.ground import Ground
from hullspot.runtime.tiling import Window

_LINES, _POLYGON = (shapely.GeometryType.LINESTRING, shapely.GeometryType.LINEARRING), shapely.GeometryType.POLYGON
_STEPS = 64  # A straight edge is a curve in another CRS, so it is cut into so many pieces across a scene.


class Areas:
    def __init__(self, within: Sequence[Path], exclude: Sequence[Path]) -> None:
        self._within, self._exclude = (
            [layer for path in each for layer in _layers(path)] for each in (within, exclude)
        )

    def over(self, ground: Ground, extent: Window) -> "SearchArea":
        area = shapely.box(*extent.xyxy).buffer(0.02 * max(extent.xyxy), join_style="mitre")
        if self._within:
            area = _union([layer.in_pixels(ground, extent) for layer in self._within])
        return SearchArea(area.difference(_union([layer.in_pixels(ground, extent) for layer in self._exclude])))


class SearchArea:
    """In a scene's pixels."""

    def __init__(self, shape: shapely.Geometry) -> None:
        self._shape = shape
        shapely.prepare(shape)

    def touches(self, window: Window) -> bool:
        return bool(self._shape.intersects(shapely.box(*window.xyxy)))

    def holds(self, points: np.ndarray) -> np.ndarray:
        return shapely.intersects_xy(self._shape, points)


class _Layer:
    """Polygons are read only where a scene lies, as a coastline may span the world. Lines are joined into rings."""

    def __init__(self, path: Path, name: str, only_polygons: bool) -> None:
        self._path, self._name = path, name
        self._crs, shapes = self._read(max_features=100 if only_polygons else None)
        self._rings = self._enclosed(shapes) if np.isin(shapely.get_type_id(shapes), _LINES).any() else None
        self.has_area = self._rings is not None or (shapely.get_type_id(shapes) == _POLYGON).any()
        if self.has_area and not self._crs:
            raise HullspotError(f"{path} does not say its coordinate system. Save it with one (a .prj file).")
        if self.has_area and self._is_geographic() and np.abs(shapely.get_coordinates(shapes)[:, 1]).max() > 90.001:
            raise HullspotError(
                f"{path} should be in longitude and latitude, but has a latitude past 90°. "
                "Its axes are swapped, or it does not say its true coordinate system."
            )

    def in_pixels(self, ground: Ground, extent: Window) -> np.ndarray:
        pieces = []
        for box in self._boxes_round(ground, extent):
            shapes = self._read(bbox=box)[1] if self._rings is None else self._rings
            shapes = shapely.make_valid(shapes[shapely.get_type_id(shapes) == _POLYGON])
            clipped = _polygons(shapely.intersection(_polygons(shapes), shapely.box(*box)))
            pieces.append(shapely.segmentize(clipped, max(box[2] - box[0], box[3] - box[1]) / _STEPS))
        return shapely.transform(np.concatenate(pieces or [[]]), lambda points: ground.to_pixels(points, self._crs))

    def _boxes_round(self, ground: Ground, extent: Window) -> list[tuple[float, ...]]:
        """In the layer's CRS. Near 180° a scene lies at both ends of the map."""
        shares = np.linspace(-0.02, 1.02, 27)
        points = ground.to_crs(np.dstack(np.meshgrid(shares * extent.width, shares * extent.height)), self._crs)
        points = points[np.isfinite(points).all(2)]
        if not len(points):
            return []
        if self._is_geographic():
            points[:, 0] = wrapped(points[:, 0], points[len(points) // 2, 0])
            boxes = bounds(points) + np.outer((-360, 0, 360), (1, 0, 1, 0))
            return [tuple(box) for box in boxes.tolist() if box[2] > -190 and box[0] < 360]
        points = points[points[:, 0].argsort()]
        gaps = np.diff(points[:, 0])
        sides = np.split(points, np.flatnonzero(gaps > gaps.sum() / 2) + 1)
        margin = np.ptp(points[:, 1]) / 20 * np.array([-1, -1, 1, 1]) * (len(sides) - 1)
        return [tuple(bounds(side) + margin) for side in sides]

    def _is_geographic(self) -> bool:
        return bool(CRS.from_user_input(self._crs).is_geographic)

    def _enclosed(self, shapes: np.ndarray) -> np.ndarray:
        kinds = shapely.get_type_id(shapes)
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(shapes[np.isin(kinds, _LINES)])))
        if not shapely.is_closed(lines).all():
            raise HullspotError(
                f"{self._path} has a line that does not close, so its inside is unknown. Give polygons, as of land."
            )
        return np.concatenate([shapes[kinds == _POLYGON], _polygons(shapely.build_area(shapely.union_all(lines)))])

    def _read(self, **options: object) -> tuple[str | None, np.ndarray]:
        try:
            with warnings.catch_warnings(record=True) as complaints:
                warnings.simplefilter("always")
                facts, _, shapes, _ = pyogrio.raw.read(self._path, self._name, columns=[], force_2d=True, **options)
            if complaints and any(shape is None for shape in shapes):  # GDAL drops a shape that it cannot read.
                raise DataLayerError(complaints[0].message)
            return facts["crs"], _parts(shapely.from_wkb(shapes))
        except (DataSourceError, DataLayerError, shapely.errors.GEOSException) as error:
            raise HullspotError(f"cannot read the area {self._path}: it is damaged ({error}).") from error


def _layers(path: Path) -> list[_Layer]:
    with file_errors("read", path):
        path.stat()
    try:
        kinds = {name: kind for name, kind in pyogrio.list_layers(path) if kind and "Point" not in kind}
    except (DataSourceError, DataLayerError) as error:
        raise HullspotError(f"cannot read the area {path}: it is damaged, or not a vector file ({error}).") from error
    if layers := [layer for name, kind in kinds.items() if (layer := _Layer(path, name, "Polygon" in kind)).has_area]:
        return layers
    raise HullspotError(f"{path} holds no polygon, so it marks no area.")


def _parts(shapes: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[~shapely.is_empty(parts)]


def _polygons(shapes: np.ndarray) -> np.ndarray:
    parts = _parts(shapes)
    return parts[shapely.get_type_id(parts) == _POLYGON]


def _union(groups: Sequence[np.ndarray]) -> shapely.Geometry:
    return shapely.union_all(_polygons(shapely.make_valid(np.concatenate([*groups, np.empty(0, object)]))))

"""The part of a scene to search: inside some vector files' polygons, and outside others'."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
_TEXT_SUFFIXES = (".geojson", ".json", ".geojsonl", ".geojsons", ".topojson", ".kml", ".kmz", ".gml", ".dxf")
_STEPS = 64  # A straight edge is a curve in another CRS, so it is cut into so many pieces across a scene.


class Areas:
    def __init__(self, within: Sequence[Path], exclude: Sequence[Path]) -> None:
        self._within = [layer for path in within for layer in _layers(path)]
        self._exclude = [layer for path in exclude for layer in _layers(path)]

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
    """Lines are joined into rings."""

    def __init__(self, path: Path, name: str, only_polygons: bool) -> None:
        self._path, self._name, self._is_text = path, name, path.suffix.lower() in _TEXT_SUFFIXES
        # A coastline may span the world, so it is read only where a scene lies, unless that means parsing it all again.
        by_scene = only_polygons and not self._is_text
        self._crs, shapes = self._read(max_features=100 if by_scene else None)
        polygons = np.concatenate([_polygons(shapes), self._enclosed(shapes)])
        self._index, self.has_area = None if by_scene else shapely.STRtree(polygons), len(polygons) > 0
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
            clipped = _polygons(shapely.intersection(_valid(self._near(box)), shapely.box(*box)))
            pieces.append(shapely.segmentize(clipped, max(box[2] - box[0], box[3] - box[1]) / _STEPS))
        return shapely.transform(np.concatenate(pieces or [[]]), lambda points: ground.to_pixels(points, self._crs))

    def _near(self, box: tuple[float, ...]) -> np.ndarray:
        if self._index is None:
            return _polygons(self._read(bbox=box)[1])
        return self._index.geometries[self._index.query(shapely.box(*box))]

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
        if not len(lines := shapes[np.isin(shapely.get_type_id(shapes), _LINES)]):
            return lines
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
        if not shapely.is_closed(lines).all():
            raise HullspotError(
                f"{self._path} has a line that does not close, so its inside is unknown. Give polygons, as of land."
            )
        return _polygons(shapely.build_area(shapely.union_all(lines)))

    def _read(self, **options: object) -> tuple[str | None, np.ndarray]:
        options |= {"columns": [], "force_2d": True, "return_fids": True}
        with _errors(self._path, "damaged"), warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            facts, ids, shapes, _ = pyogrio.raw.read(self._path, self._name, **options)
            # GDAL drops a shape that it cannot read, and in a text file it does not always say so.
            dropped = [number for number, shape in zip(ids, shapes, strict=True) if shape is None]
            if dropped and (complaints or self._is_text):
                raise DataLayerError(f"the feature with id {dropped[0]} has no shape that can be read")
            return facts["crs"], _parts(shapely.from_wkb(shapes))


def _layers(path: Path) -> list[_Layer]:
    with file_errors("read", path):
        path.stat()
    with _errors(path, "damaged, or not a vector file"):
        kinds = {name: kind for name, kind in pyogrio.list_layers(path) if kind and "Point" not in kind}
    if layers := [layer for name, kind in kinds.items() if (layer := _Layer(path, name, "Polygon" in kind)).has_area]:
        return layers
    raise HullspotError(f"{path} holds no polygon, so it marks no area.")


@contextmanager
def _errors(path: Path, state: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise HullspotError(f"cannot read the area {path}: its names are not in UTF-8. Save it as that.") from None
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException) as error:
        raise HullspotError(f"cannot read the area {path}: it is {state} ({error}).") from error


def _parts(shapes: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[~shapely.is_empty(parts)]


def _polygons(shapes: np.ndarray) -> np.ndarray:
    parts = _parts(shapes)
    return parts[shapely.get_type_id(parts) == _POLYGON]


def _valid(polygons: np.ndarray) -> np.ndarray:
    return _polygons(shapely.make_valid(polygons))


def _union(groups: Sequence[np.ndarray]) -> shapely.Geometry:
    return shapely.union_all(_valid(np.concatenate([*groups, np.empty(0, object)])))

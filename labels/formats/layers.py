"""Vector layers, as features in their own coordinates: GeoJSON, GeoPackage and Shapefile."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError, file_errors, require_extra
from hullspot.labels.formats import values
from hullspot.labels.formats.documents import read_each

_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\x00\x00\x27\x0a"}
LAYER_SUFFIXES = tuple(_SIGNATURES)


@dataclass(frozen=True, eq=False)
class Feature:
    fields: dict[str, Any]  # by their names in lower case
    coordinates: list[float]  # x and y in turn, of all its outer rings


@dataclass(frozen=True, eq=False)
class Layer:
    where: str  # for messages
    name: str
    crs: str
    features: list[Feature]


def geojson_layers(path: Path, document: dict[str, Any]) -> list[Layer]:
    entries = [document] if document["type"] == "Feature" else document.get("features")
    if not isinstance(entries, list):
        raise HullspotError(f"{path} has no 'features' list, which GeoJSON needs. Export it again.")
    features = read_each(path, "feature", enumerate(entries, 1), _feature)
    return [Layer(str(path), path.stem, _geojson_crs(path, document.get("crs")), features)]


def gdal_layers(path: Path) -> list[Layer]:
    require_extra("geo", "a vector layer")
    import pyogrio

    # GDAL goes by a file's content, and some kinds of content make it open other files and URLs.
    with file_errors("read", path), path.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES[path.suffix.lower()]):
            raise HullspotError(f"{path} is not a {path.suffix} file, whatever its name. Export the layer again.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return [_gdal_layer(path, name) for name, kind in pyogrio.list_layers(path) if kind]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, ValueError) as error:
        raise HullspotError(f"cannot read {path}: {error}. Export the layer again, with all its files.") from error


def _gdal_layer(path: Path, name: str) -> Layer:
    import pyogrio.raw
    import shapely

    meta, _, geometries, columns = pyogrio.raw.read(path, layer=name, force_2d=True, datetime_as_string=True)
    where = f"{path}, layer '{name}'"
    if not meta["crs"]:
        raise HullspotError(f"{where} has no coordinate system. Assign one, and keep a Shapefile's .prj beside it.")
    keys, cells = [key.lower() for key in meta["fields"]], [column.tolist() for column in columns]
    shapes = shapely.from_wkb(geometries, on_invalid="ignore")

    def feature(index: int) -> Feature:
        _check_kind(shapes[index] and shapes[index].geom_type)
        rings = shapely.get_exterior_ring(shapely.get_parts(shapes[index]))
        fields = {key: column[index] for key, column in zip(keys, cells, strict=True) if column[index] == column[index]}
        return Feature(fields, values.flattened(shapely.get_coordinates(rings).tolist()))

    return Layer(where, name, meta["crs"], read_each(where, "feature", enumerate(range(len(shapes)), 1), feature))


def _feature(entry: dict[str, Any]) -> Feature:
    geometry = entry["geometry"] or {}
    _check_kind(geometry.get("type"))
    polygons = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    coordinates = values.flattened(point for rings in polygons for ring in rings[:1] for point in ring)
    return Feature({key.lower(): value for key, value in (entry.get("properties") or {}).items()}, coordinates)


def _check_kind(kind: object) -> None:
    if kind not in ("Polygon", "MultiPolygon"):
        found = f"is a {kind!s:.40}" if isinstance(kind, str) else "has no shape"
        raise ValueError(f"it {found}, and a label must be a polygon round its object. Redraw or delete it")


def _geojson_crs(path: Path, member: object) -> str:
    """Only a code is taken from the member: a link would be fetched."""
    if not member or "CRS84" in (text := str(member)[:500].upper()):
        return "EPSG:4326"
    if not (match := re.search(r"(EPSG|ESRI)(?:[:/][\d.]*)?[:/](\d+)'", text)):
        raise HullspotError(f"the crs of {path} names no EPSG code. Export the layer in WGS84, or as a GeoPackage.")
    return f"{match[1]}:{match[2]}"

"""Laying the features of vector layers over scenes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np

from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.geometry import bounds, sizes_of_xyxy
from hullspot.core.progress import note
from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each
from hullspot.labels.formats.layers import Feature, Layer
from hullspot.labels.labels import class_key
from hullspot.runtime.geo.ellipsoid import wrapped
from hullspot.runtime.sources.folders import list_images
from hullspot.runtime.sources.images import survey_image

if TYPE_CHECKING:
    from hullspot.runtime.geo.ground import Ground

_CLASS_FIELDS = ("class", "label", "class_name", "classname", "category")
_OTHER_FIELDS = ("id", "fid", "source", "difficult", "ignore", "iscrowd")
Place = tuple[Sheet, np.ndarray]  # a scene, and a feature's points in its pixels


@dataclass(frozen=True, eq=False)
class _Scene:
    sheet: Sheet
    ground: "Ground"


def read_vectors(path: Path, layers: Sequence[Layer], images: Path | None, class_field: str | None) -> Contents:
    require_extra("geo", "a vector layer")
    scenes = _scenes(path, images)
    for layer in (layer for layer in layers if layer.features):
        add = partial(_add, layer, _class_field(layer, class_field))
        read_each(layer.where, "feature", enumerate(zip(layer.features, _places(layer, scenes), strict=True), 1), add)
    return Contents("vector", [scene.sheet for scene in scenes], sidecar=False)


def _scenes(path: Path, images: Path | None) -> list[_Scene]:
    if images is None:
        raise HullspotError(f"{path} is a vector layer. Name its scene, or the folder of its scenes, with --images.")
    scenes = []
    for file in list_images(images):
        extent, ground = survey_image(file)
        if ground:
            scenes.append(_Scene(Sheet(path, size=(extent.width, extent.height), path=file), ground))
        elif file == images:
            raise HullspotError(f"{file} has no georeferencing, so the features of {path} cannot be laid over it.")
        else:
            note(f"{file} has no georeferencing, and is left out.")
    return scenes


def _class_field(layer: Layer, named: str | None) -> str | None:
    """None where the layer has no field that could be one, and is itself named for its class."""
    fields = list(dict.fromkeys(key for feature in layer.features for key in feature.fields))
    # A Shapefile keeps ten characters of a field's name.
    wanted = (named.lower(), named.lower()[:10]) if named else _CLASS_FIELDS
    if field := next((field for field in wanted if field in fields), None):
        return field
    if named or set(fields) - set(_OTHER_FIELDS):
        raise HullspotError(
            f"{layer.where} has no field '{wanted[0]}'. Say which one holds the class with --class-field: "
            f"it has {', '.join(fields)[:300] or 'none'}."
        )
    note(f"{layer.where} has no field for the class, so all its features are taken as '{layer.name}'.")
    return None


def _places(layer: Layer, scenes: Sequence[_Scene]) -> list[list[Place]]:
    """The scenes that each feature overlaps. An index keeps the work in step with features plus scenes."""
    import shapely

    from hullspot.runtime.geo.ground import reproject

    points = np.array([value for feature in layer.features for value in feature.coordinates]).reshape(-1, 2)
    if layer.crs == "EPSG:4326" and (np.abs(points) > (360, 90)).any():
        raise HullspotError(
            f"the coordinates of {layer.where} are not longitudes and latitudes, and it names no other system. "
            "Export it with its CRS."
        )
    counts = np.array([len(feature.coordinates) // 2 for feature in layer.features])
    starts, places = np.cumsum(counts) - counts, [list[Place]() for _ in counts]
    shaped = np.flatnonzero(counts)
    by_system = defaultdict(list)
    for scene in scenes if len(points) else ():
        by_system[scene.ground.crs].append(scene)
    for crs, own in by_system.items():
        projected = reproject(points, layer.crs, crs)
        first_points = shapely.STRtree(shapely.points(_indexable(projected[starts[shaped]], crs)))
        for scene in own:
            near = shaped[np.sort(first_points.query(shapely.box(*_surroundings(scene))))]
            for position, pixels in _on_scene(scene, [projected[starts[i] : starts[i] + counts[i]] for i in near]):
                places[near[position]].append((scene.sheet, pixels))
    return places


def _on_scene(scene: _Scene, shapes: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Of shapes in the scene's own system, the position of each that overlaps it, and its points in pixels."""
    if not shapes:
        return
    pixels = scene.ground.to_pixels(np.concatenate(shapes), scene.ground.crs)
    ends = np.cumsum([0, *map(len, shapes)])
    low, high = np.minimum.reduceat(pixels, ends[:-1]), np.maximum.reduceat(pixels, ends[:-1])
    overlaps = (low < scene.sheet.size) & (high > 0) & np.isfinite(low) & np.isfinite(high)
    for position in np.flatnonzero(overlaps.all(1)).tolist():
        yield position, pixels[ends[position] : ends[position + 1]].copy()


def _surroundings(scene: _Scene) -> np.ndarray:
    """Bounds in its own system that hold the first point of any feature on it, up to one as large as the scene."""
    grid = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T * scene.sheet.size
    xyxy = bounds(scene.ground.to_crs(grid, scene.ground.crs))
    return xyxy + np.array([-1, -1, 1, 1]) * sizes_of_xyxy(xyxy).max()


def _indexable(points: np.ndarray, crs: Any) -> np.ndarray:
    """Longitudes from -180 to 180, as a scene gives its own. A point with no place goes far away."""
    points = np.where(np.isfinite(points), points, 1e30)
    return np.column_stack([wrapped(points[:, 0], 0.0), points[:, 1]]) if crs.is_geographic else points


def _add(layer: Layer, class_field: str | None, entry: tuple[Feature, list[Place]]) -> None:
    feature, places = entry
    if class_field and feature.fields.get(class_field) in (None, ""):
        raise ValueError(f"its '{class_field}' is empty. Give it a class, or delete it")
    name = values.class_name(feature.fields[class_field] if class_field else layer.name)
    sheet, pixels = _choose(places, values.identity(feature.fields.get("source") or ""))
    sheet.labels.append(values.polygon(name, pixels.ravel().tolist(), values.is_ignored(feature.fields)))


def _choose(places: list[Place], source: str) -> Place:
    if not places:
        raise ValueError("it lies on none of the scenes. Check --images, and the layer's coordinate system")
    listed = ", ".join(str(sheet.path) for sheet, _ in places[:5])
    if source:
        likeness = [_likeness(source, Path(str(sheet.path))) for sheet, _ in places]
        if not max(likeness):
            raise ValueError(f"its source, {source!r:.200}, is none of the scenes under it: {listed}")
        places = [place for place, alike in zip(places, likeness, strict=True) if alike == max(likeness)]
    if len(places) > 1:
        raise ValueError(
            f"it overlaps several scenes ({listed}), and objects move between dates. "
            "Give it a 'source' field with the name of the scene on which it was drawn"
        )
    return places[0]


def _likeness(source: str, scene: Path) -> int:
    """How many of their last parts two paths share. A name may lack its suffix."""
    named, parts = PureWindowsPath(class_key(source)).parts[::-1], [class_key(part) for part in scene.parts[::-1]]
    if not named or named[0] not in (parts[0], class_key(scene.stem)):
        return 0
    return 1 + sum(a == b for a, b in zip(named[1:], parts[1:], strict=False))

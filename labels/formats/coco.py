"""COCO JSON."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError
from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each
from hullspot.labels.labels import Label


def read_coco(path: Path, document: dict[str, Any]) -> Contents:
    for key in ("images", "annotations", "categories"):
        if not isinstance(document.get(key), list):
            raise HullspotError(f"{path} has no '{key}' list, which a COCO file needs. Export it again.")
    names: dict[str, str] = {}
    files: dict[str, str] = {}
    sheets: dict[str, Sheet] = {}
    oriented = set()

    def category(entry: dict[str, Any]) -> None:
        _register(names, entry, name := values.class_name(entry["name"]))
        if entry.get("oriented") is True:
            oriented.add(name)

    def image(entry: dict[str, Any]) -> None:
        if not isinstance(name := entry["file_name"], str):
            raise ValueError(f"{name!r:.80} is not a file name")
        _register(files, entry, name)
        size = values.stated_size(entry.get("width"), entry.get("height"))
        if sheets.setdefault(name, Sheet(path, name, size)).size != size:
            raise ValueError(f"an earlier image of another size is also called {name!r:.200}. Give each its own name")

    def annotation(entry: dict[str, Any]) -> None:
        sheets[_look_up(files, entry, "image_id")].labels.append(_label(entry, _look_up(names, entry, "category_id")))

    read_each(path, "category", enumerate(document["categories"], 1), category)
    read_each(path, "image", enumerate(document["images"], 1), image)
    read_each(path, "annotation", enumerate(document["annotations"], 1), annotation)
    return Contents("COCO", list(sheets.values()), False, tuple(names.values()), frozenset(oriented))


def _register(table: dict[str, str], entry: dict[str, Any], value: str) -> None:
    if table.setdefault(values.identity(entry["id"]), value) != value:
        raise ValueError(f"its id, {entry['id']!r:.40}, is used twice")


def _look_up(table: dict[str, str], entry: dict[str, Any], key: str) -> str:
    if (value := table.get(values.identity(entry[key]))) is None:
        raise ValueError(f"its {key}, {entry[key]!r:.40}, is not listed in the file")
    return value


def _label(entry: dict[str, Any], name: str) -> Label:
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    ignored, coordinates = values.is_ignored(entry, attributes), _coordinates(entry.get("segmentation"))
    if coordinates and not entry.get("bbox"):
        return values.polygon(name, coordinates, ignored)
    if not isinstance(box := entry["bbox"], list) or len(box) != 4:
        raise ValueError(f"its bbox must be [x, y, width, height], not {box!r:.80}")
    x, y, width, height = map(values.number, box)
    label = values.upright(name, x, y, x + width, y + height, ignored)
    outline = values.outline(coordinates) if coordinates else None
    if attributes.get("rotation") is not None and (outline is None or _repeats_the_box(coordinates)):
        return values.turned_about_its_middle(label, values.number(attributes["rotation"]))
    if outline is None:
        return label
    if attributes.get("rotation"):  # The bbox is that from before the turn.
        return values.polygon(name, coordinates, ignored)
    _check_agreement(label.xyxy.tolist(), coordinates)
    return replace(label, outline=outline)


def _check_agreement(xyxy: list[float], coordinates: list[float]) -> None:
    """Either may be cut off at the image's edge, so one need only lie mostly within the other."""
    for axis in (0, 1):
        (start, end), first, last = xyxy[axis::2], min(coordinates[axis::2]), max(coordinates[axis::2])
        if min(end, last) - max(start, first) < min(end - start, last - first) / 2:
            raise ValueError("its bbox and its segmentation lie in different places. Correct or delete one of them")


def _coordinates(segmentation: object) -> list[float]:
    """Those of all its polygons. A run-length mask is left aside: the box stands for it."""
    if not isinstance(segmentation, list) or not segmentation:
        return []
    rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
    if rings[0] and isinstance(rings[0][0], list):
        return [value for ring in rings for value in values.flattened(ring)]
    return [values.number(value) for ring in rings for value in ring]


def _repeats_the_box(coordinates: list[float]) -> bool:
    return len(set(coordinates[::2])) == len(set(coordinates[1::2])) == 2

"""COCO label files."""

import json
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.geometry import (
    areas,
    bounds,
    corners_of_rectangles,
    enclosing_rectangle,
    rectangles_of_corners,
    sizes_of_xyxy,
)
from hullspot.labels.image_finder import ImageFinder
from hullspot.labels.labels import Label, LabelledImage, Labels, class_key, first_spellings

MAX_BYTES = 1 << 30
_MAX_COORDINATE = 1e7
_RECTANGULAR = 0.85  # Four points that fill this much of their enclosing rectangle were drawn as a box.
_TURNED = np.radians(3)


def read_coco(path: Path, images: Path | None = None, allow_missing: bool = False) -> Labels:
    """Read the labels and find their images, in `images` or beside the file. With `allow_missing`, some may be gone."""
    document = _parse(path)
    names = _read_categories(document, path)
    files = _read_images(document, path, ImageFinder(path, images), allow_missing)
    by_file = defaultdict(list)
    for number, entry in enumerate(document["annotations"], 1):
        with _entry_errors(path, "annotation", number, entry):
            file, _ = _look_up(files, entry, "image_id")
            by_file[file].append(_read_label(entry, _look_up(names, entry, "category_id")))
    every = [
        label for labels in by_file.values() for label in labels if not label.ignored and label.name != "background"
    ]
    if every and max(label.xyxy.max() for label in every) <= 1:
        raise HullspotError(f"every box in {path} lies between 0 and 1. COCO boxes are in pixels, not shares.")
    used, oriented = {label.name for label in every}, _oriented_classes(every)
    labelled = tuple(
        LabelledImage(
            file,
            tuple(_settled(label, label.name in oriented) for label in by_file[file] if label.name != "background"),
            size,
            tuple(label for label in by_file[file] if label.name == "background"),
        )
        for file, size in dict(files.values()).items()
    )
    return Labels(path, labelled, tuple(name for name in dict.fromkeys(names.values()) if name in used))


def _parse(path: Path) -> dict[str, Any]:
    with file_errors("read", path):
        if path.stat().st_size > MAX_BYTES:
            raise HullspotError(f"{path} is larger than 1 GiB, the limit for a label file. Split it.")
        content = path.read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise HullspotError(f"{path} is not valid JSON: {error}. Export the labels as COCO JSON, in UTF-8.") from error
    for key in ("images", "annotations", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise HullspotError(f"{path} has no '{key}' list, so it is not a COCO label file. Export it as COCO JSON.")
    return document


@contextmanager
def _entry_errors(path: Path, kind: str, number: int, entry: object) -> Iterator[None]:
    place = f"{path}, {kind} {number}" + (
        f" (id {entry['id']!r:.40})" if isinstance(entry, dict) and "id" in entry else ""
    )
    try:
        yield
    except KeyError as error:
        raise HullspotError(f"{place}: it has no {error}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise HullspotError(f"{place}: {error}.") from error


def _read_categories(document: dict[str, Any], path: Path) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, entry in enumerate(document["categories"], 1):
        with _entry_errors(path, "category", number, entry):
            name = entry["name"]
            if not isinstance(name, str | int) or not _is_name(str(name)):
                raise ValueError(f"{name!r} is not a name")
            _register(names, entry, str(name))
    spellings = first_spellings(names.values())
    return {key: spellings[class_key(name)] for key, name in names.items()}


def _read_images(
    document: dict[str, Any], path: Path, finder: ImageFinder, allow_missing: bool
) -> dict[str, tuple[Path, tuple[int, int] | None]]:
    entries: dict[str, tuple[str, tuple[int, int] | None]] = {}
    for number, entry in enumerate(document["images"], 1):
        with _entry_errors(path, "image", number, entry):
            if not isinstance(name := entry["file_name"], str):
                raise ValueError(f"{name!r:.80} is not a file name")
            width, height = (round(float(entry.get(key) or 0)) for key in ("width", "height"))
            _register(entries, entry, (name, (width, height) if width and height else None))
    files = finder.find_all(name for name, _ in entries.values())
    missing = [name for name, file in files.items() if not os.path.isfile(file)]  # noqa: PTH113 - this one never raises
    if missing and (not allow_missing or len(missing) == len(files)):
        listed = ", ".join(f"{name!r:.200}" for name in missing[:5]) + ", ..." * (len(missing) > 5)
        raise HullspotError(
            f"{len(missing)} of the {len(files)} images of {path} cannot be found from {finder.home.absolute()}: "
            f"{listed}. Say where the images are with --images."
        )
    return {key: (files[name], size) for key, (name, size) in entries.items()}


def _is_name(text: str) -> bool:
    """Whether it has some characters, and no control codes or halves of a character."""
    letters = "".join(text.split())
    return bool(letters) and not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in letters)


def _id(value: object) -> str:
    """1, 1.0 and "1" are the same id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _register(table: dict[str, Any], entry: dict[str, Any], value: object) -> None:
    if table.setdefault(_id(entry["id"]), value) != value:
        raise ValueError(f"its id, {entry['id']!r}, is used twice")


def _look_up(table: dict[str, Any], entry: dict[str, Any], key: str) -> Any:
    if _id(entry[key]) not in table:
        raise ValueError(f"its {key}, {entry[key]!r}, is not listed in the file")
    return table[_id(entry[key])]


def _read_label(entry: dict[str, Any], name: str) -> Label:
    outline = _read_outline(entry.get("segmentation"))
    if outline is not None and not entry.get("bbox"):
        xyxy = bounds(outline)
    else:
        box = _numbers(entry["bbox"], "bbox")
        if box.shape != (4,):
            raise ValueError(f"its bbox must be [x, y, width, height], not {entry['bbox']!r:.80}")
        xyxy = bounds(np.stack([box[:2], box[:2] + box[2:]]))
    if not sizes_of_xyxy(xyxy).all():
        raise ValueError(f"its box, {entry.get('bbox')}, has no area. Redraw or delete it")
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    if attributes.get("rotation") and (outline is None or (_is_box(outline) and not _is_turned(outline))):
        # CVAT writes a turned box as the box before turning, with degrees clockwise.
        angle = np.radians(_numbers([attributes["rotation"]], "rotation").ravel()[:1])
        outline = corners_of_rectangles((xyxy[None, :2] + xyxy[None, 2:]) / 2, sizes_of_xyxy(xyxy)[None], angle)[0]
        xyxy = bounds(outline)
    ignored = any(_flag(fields, key) for fields in (entry, attributes) for key in ("iscrowd", "ignore", "difficult"))
    return Label(name, xyxy, outline, ignored=ignored)


def _read_outline(segmentation: object) -> np.ndarray | None:
    """The points of all its polygons. A run-length mask is left aside: the box stands for it."""
    if not isinstance(segmentation, list) or not segmentation:
        return None
    rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
    coordinates = np.concatenate([_numbers(ring, "segmentation").ravel() for ring in rings])
    if len(coordinates) % 2:
        raise ValueError("its segmentation has an odd number of coordinates")
    points = coordinates.reshape(-1, 2)
    if len(points) > 1 and (points[0] == points[-1]).all():
        points = points[:-1]
    return points if len(points) > 2 and areas(enclosing_rectangle(points)) > 0 else None


def _numbers(values: object, field: str) -> np.ndarray:
    try:
        numbers = np.array(values, float)
    except (ValueError, TypeError):
        numbers = np.array(np.nan)
    if not (np.abs(numbers) < _MAX_COORDINATE).all():
        raise ValueError(f"its {field} must hold numbers of pixels, not {values!r:.80}")
    return numbers


def _flag(entry: dict[str, Any], key: str) -> bool:
    return _id(entry.get(key) or 0).lower() not in ("0", "false")


def _is_box(outline: np.ndarray) -> bool:
    if len(outline) != 4:
        return False
    return bool(
        areas(cv2.convexHull(outline.astype(np.float32))[:, 0]) > _RECTANGULAR * areas(enclosing_rectangle(outline))
    )


def _is_turned(box: np.ndarray) -> bool:
    angle = rectangles_of_corners(enclosing_rectangle(box)[None])[2][0]
    return bool(abs(np.sin(2 * angle)) > np.sin(2 * _TURNED))


def _oriented_classes(labels: list[Label]) -> set[str]:
    """Those with a turned box. Upright four-point polygons alone say nothing: many tools repeat `bbox` so."""
    oriented = set()
    for label in labels:
        if (
            label.name not in oriented
            and label.outline is not None
            and _is_box(label.outline)
            and _is_turned(label.outline)
        ):
            oriented.add(label.name)
    return oriented


def _settled(label: Label, class_is_oriented: bool) -> Label:
    if label.outline is None or not _is_box(label.outline):
        return label
    return replace(label, oriented=True) if class_is_oriented else replace(label, outline=None)

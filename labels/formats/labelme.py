"""LabelMe JSON, and AnyLabeling's variant of it."""

import base64
import math
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError
from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each, read_json, read_whole
from hullspot.labels.labels import Label
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.sources.images import open_image

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(path: Path, document: dict[str, Any]) -> Contents:
    contents = Contents("LabelMe", [sheet := read_whole(path, document, partial(_sheet, path))])

    def shape(entry: dict[str, Any]) -> None:
        if (kind := entry.get("shape_type") or "polygon") in _WITHOUT_AREA:
            contents.skipped[kind] += 1
            return
        sheet.labels.append(label := _label(entry, kind))
        if entry.get("oriented") is True:
            contents.oriented |= {label.name}

    read_each(path, "shape", enumerate(document["shapes"], 1), shape)
    return contents


def _sheet(path: Path, document: dict[str, Any]) -> Sheet:
    if not isinstance(document["shapes"], list):
        raise ValueError("its shapes are not a list")
    size = values.stated_size(document.get("imageWidth"), document.get("imageHeight"))
    embedded = partial(_embedded, path) if document.get("imageData") else None
    return Sheet(path, str(document.get("imagePath") or ""), size, embedded=embedded)


def _label(entry: dict[str, Any], kind: str) -> Label:
    name, coordinates = values.class_name(entry["label"]), values.flattened(entry["points"])
    ignored = values.is_ignored(entry, entry.get("flags") or {})
    if kind in ("polygon", "rotation", "oriented_rectangle") or (kind == "rectangle" and len(coordinates) == 8):
        return values.polygon(name, coordinates, ignored, is_box=kind != "polygon")
    if kind not in ("rectangle", "mask", "circle") or len(coordinates) != 4:
        raise ValueError(f"a {kind!r:.40} of {len(coordinates) // 2} points is no known shape. Draw a box or a polygon")
    x0, y0, x1, y1 = coordinates
    if kind == "circle":
        radius = math.hypot(x1 - x0, y1 - y0)
        return values.ellipse(name, x0, y0, radius, radius, 0, ignored)
    return values.upright(name, x0, y0, x1, y1, ignored)


def _embedded(path: Path) -> Raster:
    """The file is read again, so that a large set's pictures are not all held at once."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            (picture := Path(folder, "picture")).write_bytes(base64.b64decode(read_json(path)["imageData"]))
            return open_image(picture).raster
        except (ValueError, TypeError, HullspotError) as error:
            raise HullspotError(f"the image of {path} is missing, and its imageData cannot be decoded.") from error

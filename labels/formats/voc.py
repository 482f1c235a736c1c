"""Pascal VOC XML, with the turned boxes of roLabelImg, DIOR, SSDD and CVAT."""

import math
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from xml.etree.ElementTree import Element

from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import fields_of, read_each, read_whole
from hullspot.labels.labels import Label

_SHAPES = ("robndbox", "rotated_bndbox", "polygon", "bndbox")  # An object may have several: the first says most.
_DIOR = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]


def read_voc(path: Path, root: Element) -> Contents:
    sheet = read_whole(path, root, partial(_sheet, path))
    objects = read_each(path, "object", enumerate(root.iter("object"), 1), _labels)
    sheet.labels = [label for labels in objects for label in labels]
    return Contents("Pascal VOC", [sheet])


def _sheet(path: Path, root: Element) -> Sheet:
    size = values.stated_size(*((root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")))
    return Sheet(path, (root.findtext("filename") or "").strip(), size)


def _labels(entry: Element) -> list[Label]:
    """Some tools put all the boxes of a class into one object, and some keep those that the user deleted."""
    if (fields := fields_of(entry)).get("deleted") == "1":
        return []
    for attributes in entry.iter("attribute"):
        fields.setdefault(attributes.findtext("name", "").strip(), attributes.findtext("value", "").strip())
    for tag in _SHAPES:
        if shapes := [shape for shape in entry.findall(tag) if len(shape)]:
            return [_label(fields, shape) for shape in shapes]
    raise ValueError("it has no bndbox, robndbox or polygon")


def _label(fields: dict[str, str], shape: Element) -> Label:
    name, ignored, box = values.class_name(fields["name"]), values.is_ignored(fields), fields_of(shape)
    if coordinates := _corners(shape, box):
        return values.polygon(name, coordinates, ignored, is_box=shape.tag != "polygon")
    if shape.tag != "bndbox":
        x, y, width, height, angle = values.numbers(box, "cx", "cy", "w", "h", "angle")
        if abs(angle) > 2 * math.pi + 0.01:
            raise ValueError(f"its angle, {angle:g}, is not in radians")
        return values.turned(name, x, y, width, height, angle, ignored)
    x0, y0, x1, y1 = values.numbers(box, "xmin", "ymin", "xmax", "ymax")
    label = values.upright(name, x0, y0, x1, y1, ignored)
    return values.turned_about_its_middle(label, values.number(fields["rotation"])) if fields.get("rotation") else label


def _corners(shape: Element, box: dict[str, str]) -> list[float]:
    if "x_left_top" in box:
        return values.numbers(box, *_DIOR)
    if "x1" in box:
        listed = takewhile(lambda index: f"x{index}" in box, count(0 if "x0" in box else 1))
        return values.numbers(box, *(f"{axis}{index}" for index in listed for axis in "xy"))
    return [value for point in shape.findall("pt") for value in values.numbers(fields_of(point), "x", "y")]

"""CVAT's XML, for images and for video."""

import math
import re
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each
from hullspot.labels.labels import BACKGROUND, Label, class_key

_SHAPES = ("box", "polygon", "ellipse", "mask")


def read_cvat(path: Path, root: Element) -> Contents:
    names = tuple(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    contents = Contents("CVAT", [], sidecar=False, classes=names)
    frames: dict[str, Sheet] = {}  # those that tracks lie on, by name

    def add(sheet: Sheet, name: str, shape: Element) -> None:
        if shape.tag in _SHAPES:
            sheet.labels.append(_label(values.class_name(name), shape))
        elif shape.tag == "tag" and class_key(name) == BACKGROUND:
            sheet.background = True
        else:
            contents.skipped[shape.tag] += 1

    def image(entry: Element) -> None:
        sheet = Sheet(
            path, _image_name(entry.attrib["name"], entry), values.stated_size(entry.get("width"), entry.get("height"))
        )
        contents.sheets.append(sheet)
        where = f"{path}, image {sheet.image!r:.200}"
        read_each(where, "shape", enumerate(entry, 1), lambda shape: add(sheet, shape.attrib["label"], shape))

    def in_track(track: Element, shape: Element) -> None:
        if shape.get("outside") != "1":
            frame = _image_name(f"frame_{int(shape.attrib['frame']):06}", track)
            add(frames.setdefault(frame, Sheet(path, frame)), track.attrib["label"], shape)

    def track(entry: Element) -> None:
        where = f"{path}, track {entry.get('id')!r:.40}"
        read_each(where, "shape", enumerate(entry, 1), partial(in_track, entry))

    read_each(path, "image", enumerate(root.findall("image"), 1), image)
    read_each(path, "track", enumerate(root.findall("track"), 1), track)
    contents.sheets += [frames[frame] for frame in sorted(frames)]
    return contents


def _image_name(name: str, entry: Element) -> str:
    """A video's frames are named without their suffix, and a project keeps its images in a folder for each subset."""
    name = f"{name}.png" if re.fullmatch(r"frame_\d+", name) else name
    return f"{subset}/{name}" if (subset := entry.get("subset")) else name


def _label(name: str, shape: Element) -> Label:
    fields, degrees = shape.attrib, values.number(shape.get("rotation") or 0)
    ignored = values.is_ignored({one.get("name", ""): one.text for one in shape})
    if shape.tag == "box":
        x0, y0, x1, y1 = values.numbers(fields, "xtl", "ytl", "xbr", "ybr")
        return values.turned_about_its_middle(values.upright(name, x0, y0, x1, y1, ignored), degrees)
    if shape.tag == "polygon":
        return values.polygon(name, values.flattened(pair.split(",") for pair in fields["points"].split(";")), ignored)
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = values.numbers(fields, "cx", "cy", "rx", "ry")
        return values.ellipse(name, x, y, x_radius, y_radius, math.radians(degrees), ignored)
    x, y, width, height = values.numbers(fields, "left", "top", "width", "height")
    return values.upright(name, x, y, x + width, y + height, ignored)

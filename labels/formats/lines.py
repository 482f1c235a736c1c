"""The formats with a text file for each image and a line for each box: YOLO, DOTA and NWPU VHR-10."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each, read_lines
from hullspot.labels.labels import Label

EMPTY = "empty text"
_NWPU_CLASSES = (
    *("airplane", "ship", "storage tank", "baseball diamond", "tennis court"),
    *("basketball court", "ground track field", "harbor", "bridge", "vehicle"),
)
_NWPU_LINE = re.compile(r"\( ?([^\s()]+) ([^\s)]+) ?\) \( ?([^\s()]+) ([^\s)]+) ?\) (\d+)")
_DOTA_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_DIFFICULTY = re.compile(r"[012]|-1|[012]?[.,]\d+")  # Another number ends a name, as in `Boeing 737`.
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def read_text_labels(path: Path, yolo_names: Callable[[], dict[str, str]]) -> Contents | None:
    """The first line with a box says which format it is. None if it is no label file."""
    every = [(number, line) for number, line in read_lines(path) if line.strip(",;")]
    lines = [(number, line) for number, line in every if not _DOTA_HEADER.match(line)]
    if not lines:
        return Contents("DOTA" if every else EMPTY, [Sheet(path, background=True)])
    if re.match(r'"?\(\s*-?\d', lines[0][1]):
        labels = read_each(path, "line", lines, _nwpu_label)
        return Contents("NWPU", [Sheet(path, labels=labels)], classes=_NWPU_CLASSES)
    fields = _fields(lines[0][1])
    if len(fields) < 4 or not all(map(_NUMBER.fullmatch, fields[:2])):
        return None
    if len(lines) < len(every) or (len(fields) > 8 and not _NUMBER.fullmatch(fields[8])):
        return Contents("DOTA", [Sheet(path, labels=read_each(path, "line", lines, _dota_label))])
    names = yolo_names()
    labels = read_each(path, "line", lines, partial(_yolo_label, names))
    return Contents("YOLO", [Sheet(path, labels=labels, in_shares=True)], classes=tuple(names.values()))


def _fields(line: str) -> list[str]:
    """Split at spaces or, as a spreadsheet saves a line, at semicolons or commas."""
    line = line.replace('"', "").rstrip(",;")
    if len(fields := line.split()) >= 5 and not fields[0].endswith((",", ";")):
        return fields
    cells = line.split(";" if ";" in line else ",") if len(fields) < 4 or fields[0].endswith((",", ";")) else fields
    return [text for cell in cells if (text := cell.strip())]


def _nwpu_label(line: str) -> Label:
    if not (match := _NWPU_LINE.fullmatch(" ".join(re.sub('[,;"]', " ", line).split()))):
        raise ValueError(f"it must read (x1,y1),(x2,y2),class, and is {line!r:.80}")
    if not 1 <= int(match[5]) <= len(_NWPU_CLASSES):
        raise ValueError(f"its class, {match[5]:.20}, is not one of NWPU's, 1 to 10")
    x0, y0, x1, y1 = map(values.number, match.groups()[:4])
    return values.upright(_NWPU_CLASSES[int(match[5]) - 1], x0, y0, x1, y1)


def _dota_label(line: str) -> Label:
    fields = _fields(line)
    if len(fields) < 9:
        raise ValueError(f"a DOTA line has eight coordinates and a class, and this is {line!r:.80}")
    difficulty = values.number(fields.pop()) if len(fields) > 9 and _DIFFICULTY.fullmatch(fields[-1]) else 0
    if difficulty not in (0, 1, 2):
        raise ValueError(f"it ends with {difficulty:g}, where DOTA has a difficulty of 0, 1 or 2. Remove any scores")
    name = values.class_name(" ".join(fields[8:]))
    return values.polygon(name, list(map(values.number, fields[:8])), difficulty != 0, is_box=True)


def _yolo_label(names: dict[str, str], line: str) -> Label:
    class_id, *shares = map(values.number, _fields(line) or [line])
    if len(shares) < 4 or len(shares) % 2:
        raise ValueError(
            f"it has {len(shares) + 1} numbers, and YOLO has a class and four, or a class and pairs of x and y. "
            "Save it without confidences or angles"
        )
    if (name := names.get(values.identity(class_id))) is None:
        raise ValueError(
            f"its class, {class_id:g}, is not among the {len(names)} that are named, which count from 0: "
            f"{list(names.values())!s:.200}. List one name for each class in classes.txt or data.yaml"
        )
    if max(shares) > 2:
        raise ValueError(f"YOLO gives shares of the image's size, from 0 to 1, and this has {max(shares):g}")
    if len(shares) > 4:
        return values.polygon(name, shares, is_box=True)
    x, y, width, height = shares
    return values.upright(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)

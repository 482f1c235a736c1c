"""Names, numbers and shapes as label files write them. Each fault is a `ValueError` that says what is wrong."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hullspot.labels.labels import Label

_MAX_COORDINATE = 1e8
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")  # 1,234 could be either
_NO = ("", "0", "0.0", "false", "f", "no", "n", "none", "null", "unspecified", "__undefined__")
_YES = ("1", "1.0", "2", "true", "t", "yes", "y")
_ELLIPSE = [(math.cos(step * math.pi / 12), math.sin(step * math.pi / 12)) for step in range(24)]


def number(value: Any) -> float:
    try:
        result = float(value)
    except (ValueError, TypeError, OverflowError):
        result = float(value.replace(",", ".")) if _DECIMAL_COMMA.fullmatch(str(value)[:99]) else math.nan
    if not abs(result) < _MAX_COORDINATE or isinstance(value, bool):
        raise ValueError(f"its coordinates must be plain numbers, and {value!r:.60} is not one")
    return result


def numbers(fields: Mapping[str, Any], *keys: str) -> list[float]:
    return [number(fields[key]) for key in keys]


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools write 0, or nothing, where they do not know it."""
    size = round(number(width or 0)), round(number(height or 0))
    return size if all(size) else None


def identity(value: object) -> str:
    """1, 1.0 and "1" are the same id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def class_name(value: object) -> str:
    if not isinstance(value, str | int | float) or value != value or not _is_name(name := identity(value)):
        raise ValueError(f"{value!r:.80} is not a name for a class")
    return name


def is_ignored(*field_sets: Mapping[str, Any]) -> bool:
    for fields in field_sets:
        for key in ("iscrowd", "ignore", "difficult"):
            if (value := fields.get(key)) and (word := identity(value).lower()) not in _NO:
                if word not in _YES:
                    raise ValueError(f"its '{key}' must be 0 or 1, not {value!r:.60}")
                return True
    return False


def upright(name: str, x0: float, y0: float, x1: float, y1: float, ignored: bool = False) -> Label:
    """From any two opposite corners."""
    if x0 == x1 or y0 == y1:
        raise ValueError(f"its box, from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}), has no area. Redraw or delete it")
    return Label(name, np.array((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))), ignored=ignored)


def turned(name: str, x: float, y: float, width: float, height: float, angle: float, ignored: bool = False) -> Label:
    """A box about a centre, turned clockwise on screen by an angle in radians."""
    corners = _placed([(-1, -1), (1, -1), (1, 1), (-1, 1)], x, y, width / 2, height / 2, angle)
    return polygon(name, corners, ignored, is_box=True)


def turned_about_its_middle(label: Label, degrees: float) -> Label:
    """CVAT writes a turned box as the box before turning, with degrees clockwise."""
    x0, y0, x1, y1 = label.xyxy.tolist()
    return turned(label.name, (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, math.radians(degrees), label.ignored)


def ellipse(name: str, x: float, y: float, x_radius: float, y_radius: float, angle: float, ignored: bool) -> Label:
    return polygon(name, _placed(_ELLIPSE, x, y, x_radius, y_radius, angle), ignored)


def polygon(name: str, coordinates: Sequence[float], ignored: bool = False, is_box: bool = False) -> Label:
    """From x and y in turn."""
    if (points := outline(coordinates)) is None:
        raise ValueError("its points enclose no area. Redraw or delete it")
    xs, ys = coordinates[::2], coordinates[1::2]
    return Label(name, np.array((min(xs), min(ys), max(xs), max(ys))), points, is_box and len(points) == 4, ignored)


def outline(coordinates: Sequence[float]) -> np.ndarray | None:
    """[points, 2] without closing or doubled points, or None if all lie on one line."""
    if len(coordinates) % 2:
        raise ValueError("its polygon has an odd number of coordinates")
    if coordinates[:2] == coordinates[-2:]:
        coordinates = coordinates[:-2]
    if len(coordinates) > 8:
        points = list(zip(coordinates[::2], coordinates[1::2], strict=True))
        pairs = zip(points, points[1:] + points[:1], strict=True)
        coordinates = [value for point, following in pairs if point != following for value in point]
    steps = [
        (x - coordinates[0], y - coordinates[1]) for x, y in zip(coordinates[2::2], coordinates[3::2], strict=True)
    ]
    far_x, far_y = max(steps, key=lambda step: abs(step[0]) + abs(step[1]), default=(0, 0))
    thin = 1e-6 * (far_x**2 + far_y**2)
    return np.array(coordinates).reshape(-1, 2) if any(abs(x * far_y - y * far_x) > thin for x, y in steps) else None


def flattened(points: Iterable[Sequence[Any]]) -> list[float]:
    """x and y in turn. A height is left out."""
    coordinates = []
    for point in points:
        if not isinstance(point, list) or len(point) < 2:
            raise ValueError(f"a point must be [x, y], not {point!r:.60}")
        coordinates += [number(point[0]), number(point[1])]
    return coordinates


def _placed(unit: Sequence[tuple[float, float]], x: float, y: float, a: float, b: float, angle: float) -> list[float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return [value for u, v in unit for value in (x + u * a * cos - v * b * sin, y + u * a * sin + v * b * cos)]


@lru_cache(maxsize=1024)
def _is_name(text: str) -> bool:
    """Whether it has some characters, and no control codes or halves of a character."""
    letters = "".join(text.split())
    return bool(letters) and not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in letters)

"""Finds as the features of a map's layer, in longitude and latitude."""

from collections.abc import Iterator

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import areas, corners_of_xyxy, intersection
from hullspot.runtime.geo.ellipsoid import wrapped
from hullspot.runtime.geo.placing import DEGREE_DIGITS, PLACE_FIELDS, place_finds
from hullspot.runtime.outputs.rounding import rounded_scores
from hullspot.runtime.sources.frame import Frame

FIELDS = {"class": str, "score": float, "source": str, "time_utc": str} | dict.fromkeys(PLACE_FIELDS, float)
Ring = list[list[float]]  # closed, and anticlockwise
Feature = tuple[list[Ring], tuple[object, ...]]  # one or two polygons, and the values of `FIELDS`


def features(frame: Frame, found: Detections) -> Iterator[Feature]:
    if not (placed := place_finds(frame, found)):
        raise HullspotError(f"{frame.source} has no georeferencing, so its finds have no place on a map.")
    source = frame.source.encode(errors="backslashreplace").decode()
    shapes = [[_closed(ring)] for ring in placed.rings.tolist()]
    for index in np.flatnonzero(np.abs(placed.rings[..., 0]).max(1) > 180):
        shapes[index] = [_closed(part.tolist()) for part in _split_at_antimeridian(placed.rings[index])]
    columns = found.names, rounded_scores(found), shapes, placed.fields.tolist()
    for name, score, rings, fields in zip(*columns, strict=True):
        yield rings, (name, score, source, frame.time_utc, *fields)


def _closed(points: list[list[float]]) -> Ring:
    return [*points, points[0]]


def _split_at_antimeridian(ring: np.ndarray) -> list[np.ndarray]:
    ring = np.column_stack([wrapped(ring[:, 0], 180.0), ring[:, 1]])
    west, east = (intersection(ring, corners_of_xyxy(np.array([x, -91, x + 180, 91]))) for x in (0, 180))
    return [part.round(DEGREE_DIGITS) for part in (west, east - (360, 0)) if len(part) and areas(part) > 0]

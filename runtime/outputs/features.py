"""Finds as the features of a map's layer, in longitude and latitude."""

from collections.abc import Iterator

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import areas, corners_of_xyxy, intersection
from hullspot.runtime.geo.ellipsoid import wrapped
from hullspot.runtime.geo.placing import DEGREE_DIGITS, PLACE_FIELDS, place_finds
from hullspot.runtime.sources.frame import Frame

FIELDS = {"class": str, "score": float, "source": str, "time_utc": str} | dict.fromkeys(PLACE_FIELDS, float)
Ring = list[list[float]]  # closed, and anticlockwise


def features(frame: Frame, found: Detections) -> Iterator[tuple[list[Ring], tuple[object, ...]]]:
    """For each find, its one or two polygons, and the values of `FIELDS`."""
    if not (placed := place_finds(frame, found)):
        raise HullspotError(f"{frame.source} has no georeferencing, so its finds have no place on a map.")
    source = frame.source.encode(errors="backslashreplace").decode()
    scores = found.scores.astype(float).round(5).tolist()
    for name, score, ring, fields in zip(found.names, scores, placed.rings, placed.fields.tolist(), strict=True):
        rings = [part.tolist() for part in _split_at_antimeridian(ring)]
        yield [[*part, part[0]] for part in rings], (name, score, source, frame.time_utc, *fields)


def _split_at_antimeridian(ring: np.ndarray) -> list[np.ndarray]:
    if np.abs(ring[:, 0]).max() <= 180:
        return [ring]
    ring = np.column_stack([wrapped(ring[:, 0], 180.0), ring[:, 1]])
    west, east = (intersection(ring, corners_of_xyxy(np.array([x, -91, x + 180, 91]))) for x in (0, 180))
    return [part.round(DEGREE_DIGITS) for part in (west, east - (360, 0)) if len(part) and areas(part) > 0]

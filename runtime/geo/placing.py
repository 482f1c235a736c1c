"""Finds on the Earth."""

from dataclasses import dataclass

import numpy as np

from hullspot.core.detections import Detections
from hullspot.runtime.geo.ellipsoid import measure_boxes, wrapped
from hullspot.runtime.sources.frame import Frame, ground_of

PLACE_FIELDS = ("longitude", "latitude", "length_m", "width_m", "bearing_deg")
DEGREE_DIGITS = 8  # a millimetre


@dataclass(frozen=True)
class Placed:
    rings: np.ndarray  # [N, 4, 2], anticlockwise. Longitudes go on past 180°, so that each ring is whole.
    fields: np.ndarray  # [N, 5], as `PLACE_FIELDS` names them


def place_finds(frame: Frame, found: Detections) -> Placed | None:
    """None if the frame has no georeferencing."""
    if not (ground := ground_of(frame.raster)):
        return None
    points = ground.to_crs(np.concatenate([found.corners, found.corners.mean(1, keepdims=True)], 1))
    rings, centres = points[:, :4], points[:, 4]
    rings[..., 0] = wrapped(rings[..., 0], centres[:, :1])
    lengths, widths, bearings = measure_boxes(rings)
    first, second = rings[:, 1] - rings[:, 0], rings[:, 2] - rings[:, 1]
    clockwise = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
    rings[clockwise] = rings[clockwise, ::-1]
    fields = [centres.round(DEGREE_DIGITS), lengths.round(2), widths.round(2), bearings.round(1) % 180]
    return Placed(rings.round(DEGREE_DIGITS), np.column_stack(fields))

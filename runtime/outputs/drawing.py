"""Finds drawn on their image."""

import colorsys

import cv2
import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import DRAWING_SHIFT, corners_of_xyxy, drawing_points
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.sources.frame import Raster

_MAX_SIDE_PX = 4096
_MAX_CAPTIONS = 60  # More would hide the picture.
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(raster: Raster, found: Detections, info: ModelInfo) -> np.ndarray:
    """A BGR picture. A huge image is reduced."""
    zoom = min(1.0, _MAX_SIDE_PX / max(raster.extent.width, raster.extent.height))
    picture = cv2.cvtColor(raster.read(raster.extent, *raster.extent.scaled_size(zoom)), cv2.COLOR_RGB2BGR)
    weight = max(1.0, max(picture.shape) / 1400)
    outlines = as_taught(found, info) * zoom
    for class_id in np.unique(found.class_ids).tolist():
        points = list(drawing_points(outlines[found.class_ids == class_id]))
        cv2.polylines(picture, points, True, _colour(class_id), round(1.5 * weight), cv2.LINE_AA, shift=DRAWING_SHIFT)
    for rank in reversed(range(min(len(found), _MAX_CAPTIONS))):
        class_id, outline = int(found.class_ids[rank]), outlines[rank]
        track = "" if found.track_ids is None else f"#{found.track_ids[rank]} "
        text = f"{track}{found.classes[class_id]} {found.scores[rank]:.2f}"
        _caption(picture, text, outline[outline[:, 1].argmin()], _colour(class_id), weight)
    return picture


def as_taught(found: Detections, info: ModelInfo) -> np.ndarray:
    """The corners [N, 4, 2] of each find's oriented or upright box, whichever its class was taught from."""
    oriented = np.array([taught.oriented for taught in info.classes])
    return np.where(oriented[found.class_ids, None, None], found.corners, corners_of_xyxy(found.xyxy))


def _caption(picture: np.ndarray, text: str, anchor: np.ndarray, colour: list[int], weight: float) -> None:
    (width, height), descent = cv2.getTextSize(text, _FONT, 0.4 * weight, 1)
    x = max(0, min(round(anchor[0]), picture.shape[1] - width - 2))
    y = max(height + descent, round(anchor[1]) - 2)
    cv2.rectangle(picture, (x, y - height - descent), (x + width + 2, y), colour, cv2.FILLED)
    cv2.putText(picture, text, (x + 1, y - descent), _FONT, 0.4 * weight, (0, 0, 0), 1, cv2.LINE_AA)


def _colour(class_id: int) -> list[int]:
    hue = (0.14 + 0.382 * class_id) % 1  # Golden-angle steps keep any number of classes apart.
    return [round(255 * value) for value in reversed(colorsys.hsv_to_rgb(hue, 0.7, 1))]

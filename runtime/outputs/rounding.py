"""Finds as plain numbers, with the digits that every text format keeps."""

from collections.abc import Iterator

from hullspot.core.detections import Detections

Box = list[float]
Polygon = list[list[float]]


def rounded_scores(found: Detections) -> list[float]:
    return found.scores.astype(float).round(5).tolist()


def rounded(found: Detections) -> Iterator[tuple[int, float, Box, Polygon, int | None]]:
    """Each find's class id, score, upright box, oriented box and track."""
    boxes, polygons = found.xyxy.round(2).tolist(), found.corners.round(2).tolist()
    return zip(found.class_ids.tolist(), rounded_scores(found), boxes, polygons, found.tracks, strict=True)

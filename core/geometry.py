"""Upright and oriented boxes.

Coordinates are pixels from the top-left corner of the top-left pixel: x to the right, y down.
An oriented box is four corners, clockwise on screen, of which the first two span a long side.
Its angle is that of the long side, from +x towards +y, in [0, pi).
"""

import cv2
import numpy as np

DRAWING_SHIFT = 4
UNIT_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], np.float32)


def corners_of_xyxy(xyxy: np.ndarray) -> np.ndarray:
    """[..., 4] -> [..., 4, 2], clockwise from the top left."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def bounds(points: np.ndarray) -> np.ndarray:
    """The upright box round each set of points: [..., points, 2] -> [..., 4]."""
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def sizes_of_xyxy(xyxy: np.ndarray) -> np.ndarray:
    """Width and height: [..., 4] -> [..., 2]."""
    return xyxy[..., 2:] - xyxy[..., :2]


def place(unit_points: np.ndarray, centres: np.ndarray, sides: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Stretch a shape that fills the unit square, turn it and move it: [points, 2] -> [N, points, 2]."""
    along, across = unit_points[:, 0] * sides[:, :1], unit_points[:, 1] * sides[:, 1:]
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    return np.stack([along * cos - across * sin, along * sin + across * cos], -1) + centres[:, None]


def corners_of_rectangles(centres: np.ndarray, sides: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Oriented boxes from centres [N, 2], sides along and across the angle [N, 2], and angles [N]."""
    upended = sides[:, 1] > sides[:, 0]
    long_first = np.where(upended[:, None], sides[:, ::-1], sides)
    return place(UNIT_SQUARE, centres, long_first, np.where(upended, angles + np.pi / 2, angles) % np.pi)


def rectangles_of_corners(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centres, sides and angles that `corners_of_rectangles` takes."""
    edges = corners[:, 1:3] - corners[:, :2]
    return corners.mean(1), np.hypot(edges[..., 0], edges[..., 1]), np.arctan2(edges[:, 0, 1], edges[:, 0, 0]) % np.pi


def enclosing_rectangle(points: np.ndarray) -> np.ndarray:
    """The smallest oriented box round some points: [points, 2] -> [4, 2]."""
    centre, sides, degrees = cv2.minAreaRect(points.astype(np.float32))
    return corners_of_rectangles(np.array([centre]), np.array([sides]), np.radians([degrees]))[0].astype(np.float32)


def areas(polygons: np.ndarray) -> np.ndarray:
    """[..., points, 2] -> [...]."""
    local = polygons - polygons[..., :1, :]
    x, y = local[..., 0], local[..., 1]
    return np.abs((x[..., :-1] * y[..., 1:] - x[..., 1:] * y[..., :-1]).sum(-1)) / 2


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The part of a convex polygon inside another, which runs clockwise: [points, 2], with no points if none.

    OpenCV's intersectConvexConvex goes wrong where edges lie on one line, as those of duplicate finds do.
    """
    points, edges = a.tolist(), b.tolist()
    for (x0, y0), (x1, y1) in zip(edges, edges[1:] + edges[:1], strict=True):
        depths = [(x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in points]
        clipped = []
        for index, depth in enumerate(depths):
            (last_x, last_y), (x, y), last = points[index - 1], points[index], depths[index - 1]
            if (depth >= 0) != (last >= 0):
                share = last / (last - depth)
                clipped.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
            if depth >= 0:
                clipped.append((x, y))
        points = clipped
    return np.array(points).reshape(-1, 2)


def shared_area(a: np.ndarray, b: np.ndarray) -> float:
    """The area inside both of two convex polygons, of which the second runs clockwise."""
    return float(areas(intersection(a, b)))


def shared_upright_area(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """The area inside both of two upright boxes, broadcast over leading axes."""
    extent = np.minimum(a_xyxy[..., 2:], b_xyxy[..., 2:]) - np.maximum(a_xyxy[..., :2], b_xyxy[..., :2])
    return np.maximum(extent[..., 0], 0) * np.maximum(extent[..., 1], 0)


def upright_iou(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union of upright boxes, broadcast over leading axes."""
    shared = shared_upright_area(a_xyxy, b_xyxy)
    return shared / np.maximum(sizes_of_xyxy(a_xyxy).prod(-1) + sizes_of_xyxy(b_xyxy).prod(-1) - shared, 1e-12)


def fill(picture: np.ndarray, polygon: np.ndarray, *colour: float) -> None:
    """Paint a convex polygon."""
    cv2.fillConvexPoly(picture, drawing_points(polygon), colour, shift=DRAWING_SHIFT)


def drawing_points(polygon: np.ndarray) -> np.ndarray:
    """Points as OpenCV draws them: measured from the centre of a pixel, with `DRAWING_SHIFT` fractional bits."""
    return np.round((polygon - 0.5) * 2**DRAWING_SHIFT).astype(np.int32)

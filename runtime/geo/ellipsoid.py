"""Metres on WGS 84, between points that are close together. Points are longitude and latitude in degrees."""

import numpy as np

_RADIUS_M, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


def wrapped(longitudes: np.ndarray, around: np.ndarray | float = 0.0) -> np.ndarray:
    """The same meridians, within 180° of another."""
    return longitudes - 360 * np.round((longitudes - around) / 360)


def east_north_m(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The step from each point to another: [..., 2] -> [..., 2]."""
    latitude = np.radians(start[..., 1] + end[..., 1]) / 2
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    across = _RADIUS_M / np.sqrt(flattening)
    east = np.radians(wrapped(end[..., 0] - start[..., 0])) * across * np.cos(latitude)
    north = np.radians(end[..., 1] - start[..., 1]) * across * (1 - _ECCENTRICITY_SQUARED) / flattening
    return np.stack([east, north], -1)


def measure_boxes(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Length and width in metres, and the long side's bearing from true north in [0, 180), of boxes [N, 4, 2]."""
    edges = east_north_m(corners, np.roll(corners, -1, 1))
    sides = (edges[:, :2] - edges[:, 2:]) / 2
    lengths = np.hypot(sides[..., 0], sides[..., 1])
    along = sides[np.arange(len(sides)), lengths.argmax(1)]
    return lengths.max(1), lengths.min(1), np.degrees(np.arctan2(along[:, 0], along[:, 1])) % 180

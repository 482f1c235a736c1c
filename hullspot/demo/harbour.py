"""A rendered harbour: water, a quay with sheds and stacked boxes, small boats, and the container ships to find."""

import cv2
import numpy as np

from hullspot.core.geometry import UNIT_SQUARE, corners_of_rectangles, fill, place

SIDE_PX = 640
_FINE = 2  # Shapes are drawn this many times larger, and reduced.
_PORT_SIDE = np.array([[-0.5, -0.4], [-0.46, -0.5], [0.3, -0.5], [0.43, -0.3], [0.5, 0]])
_HULL = np.concatenate([_PORT_SIDE, _PORT_SIDE[-2::-1] * (1, -1)])
_CARGO = np.array([[178, 62, 48], [44, 92, 160], [214, 150, 52], [62, 128, 96], [205, 205, 200], [122, 70, 54]])


class Harbour:
    """`pixels` is the RGB picture, and `ships` [N, 4, 2] the oriented box of every container ship in it."""

    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        water = np.array([24, 66, 88]) + rng.uniform(-10, 14, 3)
        waves = self._noise(6) * 5 + self._noise(240) * 2.5
        self._canvas = np.clip(water + waves[..., None], 0, 255).astype(np.uint8)
        self._taken = np.zeros(self._canvas.shape[:2], np.uint8)
        self._ships: list[np.ndarray] = []
        self._quay()
        for _ in range(9):
            self._ship(rng.uniform(70, SIDE_PX - 70, 2), rng.uniform(0, 2 * np.pi), rng.uniform(70, 125))
        for _ in range(14):
            self._boat(rng.uniform(15, SIDE_PX - 15, 2), rng.uniform(0, 2 * np.pi))
        pixels = cv2.resize(self._canvas, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        self.pixels = np.clip(pixels + rng.normal(0, 2.5, pixels.shape), 0, 255).astype(np.uint8)
        self.ships = np.array(self._ships)

    def _quay(self) -> None:
        rng, angle = self._rng, self._rng.uniform(0, 2 * np.pi)
        inland = np.array([-np.sin(angle), np.cos(angle)])
        edge = SIDE_PX / 2 + inland * rng.uniform(130, 200)
        along = np.array([inland[1], -inland[0]])
        land = _shape(UNIT_SQUARE, edge + inland * 300, (1400, 600), angle)
        self._paint(land, np.array([138, 134, 124]) + rng.uniform(-12, 12))
        fill(self._taken, land * _FINE, 1)
        for row in range(4):
            for column in range(-6, 7):
                centre, kind = edge + inland * (42 + 62 * row) + along * 78 * column, rng.random()
                if kind < 0.4:
                    self._cargo(centre, (60, 34), angle)
                elif kind < 0.8:
                    shed = _shape(UNIT_SQUARE, centre, (rng.uniform(36, 68), rng.uniform(20, 44)), angle)
                    self._paint(shed + 2.5, np.array([70, 68, 66]))
                    self._paint(shed, rng.uniform(150, 215) + rng.uniform(-14, 14, 3))
        for berth in (-130, 20, 170):
            length = rng.uniform(80, 125)
            self._ship(edge - inland * (length / 11 + 5) + along * berth, angle + np.pi * rng.integers(2), length)

    def _ship(self, centre: np.ndarray, angle: float, length: float) -> None:
        sides = np.array([length, length / self._rng.uniform(5.2, 6.6)])
        corners = corners_of_rectangles(centre[None], sides[None], np.array([angle]))[0]
        if (
            corners.min() < 2
            or corners.max() > SIDE_PX - 2
            or not self._claim(_shape(UNIT_SQUARE, centre, sides + 4, angle))
        ):
            return
        hull, ahead = _shape(_HULL, centre, sides, angle), np.array([np.cos(angle), np.sin(angle)]) * length
        self._paint(hull + 1.5, np.array([12, 30, 42]))
        self._paint(hull, np.array([[120, 66, 56], [92, 100, 104], [70, 104, 84]])[self._rng.integers(3)])
        self._cargo(centre + 0.02 * ahead, sides * (0.64, 0.82), angle)
        self._paint(_shape(UNIT_SQUARE, centre - 0.37 * ahead, sides * (0.08, 0.95), angle), np.array([236, 236, 230]))
        self._ships.append(corners)

    def _boat(self, centre: np.ndarray, angle: float) -> None:
        sides = self._rng.uniform(14, 28) * np.array([1, 0.33])
        if self._claim(_shape(UNIT_SQUARE, centre, sides + 4, angle)):
            self._paint(_shape(_HULL, centre, sides, angle), np.array([232, 234, 236]))
            self._paint(_shape(UNIT_SQUARE, centre, sides * (0.3, 0.55), angle), np.array([90, 110, 130]))

    def _cargo(self, centre: np.ndarray, sides: np.ndarray | tuple[float, float], angle: float) -> None:
        counts = np.maximum(np.round(np.divide(sides, (9, 4))), 1).astype(int)
        slots = (np.indices(counts.tolist()).reshape(2, -1).T + 0.5) / counts - 0.5
        for middle in _shape(slots, centre, sides, angle):
            self._paint(_shape(UNIT_SQUARE, middle, 0.86 * (sides / counts), angle), self._rng.choice(_CARGO))

    def _claim(self, polygon: np.ndarray) -> bool:
        """Take a patch of free water, if it is free."""
        wanted = np.zeros_like(self._taken)
        fill(wanted, polygon * _FINE, 1)
        if free := not (wanted & self._taken).any():
            self._taken |= wanted
        return free

    def _paint(self, polygon: np.ndarray, colour: np.ndarray) -> None:
        fill(self._canvas, polygon * _FINE, *colour.tolist())

    def _noise(self, cells: int) -> np.ndarray:
        return cv2.resize(self._rng.normal(size=(cells, cells)), (SIDE_PX * _FINE,) * 2, interpolation=cv2.INTER_CUBIC)


def _shape(unit: np.ndarray, centre: np.ndarray, sides: np.ndarray | tuple[float, float], angle: float) -> np.ndarray:
    return place(unit, centre[None], np.array([sides]), np.array([angle]))[0]

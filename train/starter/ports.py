"""Rendered ports: real water, land and hulls put together, with quays, marinas and ships that lie abreast."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hullspot.core.geometry import bounds, corners_of_rectangles, fill, place
from hullspot.core.sampling import pick
from hullspot.runtime.resampling import resample
from hullspot.train.data.colours import recolour
from hullspot.train.data.objects import Objects, rounded_square
from hullspot.train.data.pasting import blend, cut_out, is_clear
from hullspot.train.data.warps import log_uniform, similarity, warp

SIDE_PX = 448
_AFLOAT = 0.85  # of a hull's outline, drawn a little inside it


@dataclass(frozen=True, eq=False)
class Materials:
    waters: Sequence[np.ndarray]
    lands: Sequence[np.ndarray]
    hulls: Sequence[np.ndarray]  # each lies along its picture's width


def cloud(rng: np.random.Generator, cells: int) -> np.ndarray:
    """Smooth noise of about unit size: [SIDE_PX, SIDE_PX]."""
    noise = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(noise, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


class Port:
    """`pixels`, the mask of `land`, and the `ships`, whose lengths lie within `lengths_px`.

    Only a `crowded` one has hulls that touch. A sensor that blurs them into one would teach splitting ships.
    """

    def __init__(
        self, materials: Materials, lengths_px: tuple[float, float], crowded: bool, rng: np.random.Generator
    ) -> None:
        self._materials, self._lengths_px, self._crowded, self._rng = materials, lengths_px, crowded, rng
        self.pixels = recolour(self._surface(materials.waters, (0.5, 2)), rng)
        self.land, self.ships = np.zeros((SIDE_PX, SIDE_PX), np.uint8), Objects.concatenate([])
        self._quays: list[tuple[np.ndarray, np.ndarray]] = []  # The water is on the left of each.
        if rng.random() < 0.75:
            self._build_coast()
            for _ in range(rng.integers(2, 16) if crowded else rng.integers(0, 7)):
                self._moor()
        for _ in range(rng.integers(1, 5 if crowded else 8)):
            self._anchor()

    def _surface(self, donors: Sequence[np.ndarray], zooms: tuple[float, float]) -> np.ndarray:
        donor, zoom = pick(donors, self._rng), log_uniform(self._rng, *zooms)
        donor = resample(donor, round(donor.shape[1] * zoom), round(donor.shape[0] * zoom))
        matrix = similarity(self._rng.uniform(0, donor.shape[1::-1]), self._somewhere(), 1, self._rng.uniform(0, 7))
        return warp(donor, matrix, (SIDE_PX, SIDE_PX), cv2.BORDER_REFLECT)

    def _somewhere(self) -> np.ndarray:
        return self._rng.uniform(0.05, 0.95, 2) * SIDE_PX

    def _build_coast(self) -> None:
        rng, angle = self._rng, self._rng.uniform(0, 2 * np.pi)
        seaward, along = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        shore = SIDE_PX / 2 + seaward * rng.uniform(-170, 60)
        for offset in np.arange(-330, 330, step := rng.uniform(120, 400)):
            self._build(shore + along * offset - seaward * rng.uniform(300, 370), (700, 1.3 * step), angle)
        if rng.random() < 0.5:
            self.land[cloud(rng, 5) + 0.3 * cloud(rng, 16) + 0.12 * cloud(rng, 60) > rng.uniform(1.2, 2)] = 1
        ground, concrete = self._ground(angle), rng.uniform(90, 230) + rng.normal(0, 9, 3)
        inland = cv2.erode(self.land, np.ones((rng.integers(1, 16),) * 2, np.uint8))
        for _ in range(rng.integers(0, 6)):
            centre, sides = shore + along * rng.uniform(-220, 220), (rng.uniform(90, 380), log_uniform(rng, 3, 50))
            self._build(centre, sides, angle + rng.choice([0, rng.normal(0, 0.5)]))
        paving = (rng.uniform(0.2, 0.85) * (1 - inland))[..., None]
        ground = (ground * (1 - paving) + concrete * paving).clip(0, 255).astype(np.uint8)
        alpha = cv2.GaussianBlur(self.land.astype(np.float32), (3, 3), 0.7)
        self.pixels = cv2.blendLinear(ground, self.pixels, alpha, 1 - alpha)

    def _ground(self, angle: float) -> np.ndarray:
        """With dark woods, and roofs the size of ships: only the water round a ship tells it from those."""
        rng = self._rng
        ground = recolour(self._surface(self._materials.lands, (0.15, 0.65)), rng, 0.7)
        woods = (2 * cloud(rng, 5) + 0.6 * cloud(rng, 30) + rng.normal(-1, 2)).clip(0, 1)[..., None]
        ground = (ground * (1 - woods * (1 - rng.uniform(0.15, 0.4) * np.array([0.8, 1.1, 0.7])))).astype(np.uint8)
        for centre in rng.uniform(0, SIDE_PX, (rng.choice([0, 15, 60, 200]), 2)):
            length, turn = log_uniform(rng, 6, 70), angle + rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
            sides = np.array([[length, length / rng.uniform(1.2, 6)]])
            roof = rng.uniform(90, 290) + rng.normal(0, rng.choice([5, 35]), 3)
            fill(ground, corners_of_rectangles(centre[None], sides, np.array([turn]))[0], *roof.clip(0, 255))
        return ground

    def _build(self, centre: np.ndarray, sides: tuple[float, float], angle: float) -> None:
        corners = corners_of_rectangles(centre[None], np.array([sides]), np.array([angle]))[0]
        fill(self.land, corners, 1)
        edges = zip(corners, np.roll(corners, -1, 0), strict=True)
        self._quays += [(start, end) for start, end in edges if np.linalg.norm(end - start) > 60]

    def _moor(self) -> None:
        """Ships side by side along a quay or, if they are small, a row of boats end on to it."""
        rng, length = self._rng, log_uniform(self._rng, *self._lengths_px)
        for _ in range(12):
            start, end = pick(self._quays, rng)
            along = (end - start) / np.linalg.norm(end - start)
            out, spot = np.array([along[1], -along[0]]), start + (end - start) * rng.random()
            if self._crowded and length < 34 and rng.random() < 0.4:
                first, heading, count = spot + out * (length / 2 + 1), out, int(rng.integers(3, 10))
                breadth = length / rng.uniform(2.6, 3.6)
            else:
                breadth = length / rng.uniform(3.5, 7.5)
                first, heading, count = spot + out * (breadth / 2 + rng.uniform(0, 2)), along, rng.choice([1, 1, 1, 2])
            if self._raft(first, heading, (length, breadth), count):
                return

    def _anchor(self) -> None:
        rng, length = self._rng, log_uniform(self._rng, *self._lengths_px)
        centre, angle, count = self._somewhere(), rng.uniform(0, 2 * np.pi), rng.choice([1, 1, 1, 1, 1, 1, 2, 3])
        heading, breadth = np.array([np.cos(angle), np.sin(angle)]), length / rng.uniform(3.2, 8)
        if self._raft(centre, heading, (length, breadth), int(count)) and count == 1 and rng.random() < 0.3:
            self._wake(centre - heading * length / 2, -heading * length * rng.uniform(0.8, 4), breadth)

    def _raft(self, centre: np.ndarray, heading: np.ndarray, sides: tuple[float, float], count: int) -> bool:
        """Whether the first of so many hulls abreast found room."""
        pitch = np.array([heading[1], -heading[0]]) * (sides[1] * self._rng.uniform(1.05, 1.35) + 0.5)
        angle, before = np.arctan2(heading[1], heading[0]), len(self.ships)
        for number in range(count if self._crowded else 1):
            if not self._float(centre + number * pitch, angle, (sides[0] * self._rng.uniform(0.85, 1.05), sides[1])):
                break
        return len(self.ships) > before

    def _float(self, centre: np.ndarray, angle: float, sides_px: tuple[float, float]) -> bool:
        rng, sides = self._rng, np.maximum(np.round([sides_px]), 3)
        shape = rounded_square(rng.uniform(2.6 if self._crowded else 1.6, 5))
        x, y = place(shape * _AFLOAT, centre[None], sides, np.array([angle]))[0].astype(int).T
        corners = corners_of_rectangles(centre[None], sides - 1, np.array([angle]))[0]
        if corners.min() < 0 or corners.max() >= SIDE_PX or self.land[y, x].any() or not is_clear(self.ships, corners):
            return False
        chip = recolour(resample(pick(self._materials.hulls, rng), *sides[0].astype(int).tolist()), rng, 0.7)
        if sides_px[0] < 40 and rng.random() < 0.5:  # Most boats are white.
            chip = cv2.convertScaleAbs(chip, alpha=1.2, beta=rng.uniform(20, 110))
        if not self._crowded and rng.random() < 0.4:  # A dull hull is hardly brighter than the water.
            water, share = np.full_like(chip, self.pixels[y, x].mean(0)), rng.uniform(0.25, 0.7)
            chip = cv2.addWeighted(chip, share, water, 1 - share, 4)
        outline = place(shape, sides / 2, sides, np.zeros(1))[0]
        cutout = cut_out(chip, Objects.single(0, bounds(outline), outline), 0.8)
        matrix = similarity(cutout.objects.centres[0], centre, 1.0, angle, rng.random() < 0.5)
        blend(self.pixels, cutout, matrix)
        self.ships = Objects.concatenate([self.ships, cutout.objects.moved(matrix)])
        return True

    def _wake(self, stern: np.ndarray, trail: np.ndarray, breadth: float) -> None:
        foam, fanning = np.zeros(self.land.shape, np.float32), self._rng.uniform(0, 1.5)
        for share in np.linspace(1, 0, 40):
            x, y = (stern + trail * share).astype(int).tolist()
            cv2.circle(foam, (x, y), round(breadth * (0.3 + fanning * share)), (float(1 - share) ** 2,), cv2.FILLED)
        for outline in self.ships.outlines:
            fill(foam, outline, 0)
        foam *= self._rng.uniform(0.2, 0.9) * (1 + 0.4 * cloud(self._rng, 200)) * (1 - self.land)
        foam = cv2.GaussianBlur(foam, (3, 3), 0).clip(0, 1)
        self.pixels = cv2.blendLinear(np.full_like(self.pixels, 235), self.pixels, foam, 1 - foam)

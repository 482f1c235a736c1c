"""Square crops of scenes: what the network trains on."""

from dataclasses import dataclass, replace

import numpy as np

from hullspot.core.geometry import shared_upright_area
from hullspot.train.data.objects import IGNORED, Objects
from hullspot.train.data.scenes import Scene
from hullspot.train.data.warps import log_uniform, random_angle, similarity, source_points, warp
from hullspot.train.model.neck import STRIDE

MIN_LENGTH_PX = 5.0


@dataclass(eq=False)
class Crop:
    pixels: np.ndarray  # [S, S, 3]
    objects: Objects
    known: np.ndarray  # [S/8, S/8]: true where a cell outside the objects is background
    guided: np.ndarray  # [S/8, S/8]: true where `guide` holds
    guide: np.ndarray | None  # [S/8, S/8, channels]


def cell_centres(side_px: int) -> np.ndarray:
    """[S/8, S/8, 2]"""
    steps = np.arange(STRIDE / 2, side_px, STRIDE)
    return np.stack(np.meshgrid(steps, steps), -1)


def cut_crop(scene: Scene, matrix: np.ndarray, side_px: int) -> Crop:
    pixels = warp(scene.pixels, matrix, (side_px, side_px))
    middle, reach = source_points(matrix, np.full(2, side_px / 2)), side_px / np.hypot(*matrix[0, :2])
    near = shared_upright_area(scene.objects.xyxy, np.concatenate([middle - reach, middle + reach])) > 0
    objects = scene.objects[near].moved(matrix).seen_in(side_px, side_px)
    objects = replace(objects, class_ids=np.where(objects.lengths < MIN_LENGTH_PX, IGNORED, objects.class_ids))
    places = source_points(matrix, cell_centres(side_px)) / scene.size_px
    inside = ((places >= 0) & (places < 1)).all(-1)
    known = np.ones_like(inside) if scene.known is None else _look_up(scene.known, places).astype(bool) | ~inside
    guide = None if scene.guide is None else _look_up(scene.guide, places)
    return Crop(pixels, objects, known, inside & (guide is not None), guide)


def random_crop(
    scene: Scene, focus: np.ndarray | None, side_px: int, zooms: tuple[float, float], rng: np.random.Generator
) -> Crop:
    """A crop that holds the box `focus` or, without one, lies anywhere."""
    zoom, size = log_uniform(rng, *zooms), scene.size_px
    if focus is None:
        anchor, slack = rng.uniform(0, size), np.inf
    else:
        length = max(focus[2:] - focus[:2])
        zoom = min(max(zoom, 1.5 * MIN_LENGTH_PX / length), 1.1 * side_px / length, 4 * zooms[1])
        anchor, slack = (focus[:2] + focus[2:]) / 2, max(side_px / zoom - 0.8 * length, 16 / zoom) / 2
    # Few crops hang over the scene's edge: black teaches little.
    margin = np.minimum(0.45 * side_px / zoom, size / 2)
    centre = np.clip(anchor + rng.uniform(-1, 1, 2) * min(slack, side_px / zoom), margin, size - margin)
    centre = np.clip(centre, anchor - slack, anchor + slack)
    # An upright box says nothing of the same object turned, except by right angles.
    angle = random_angle(rng, right_only=not scene.objects.shaped[scene.objects.class_ids != IGNORED].all())
    return cut_crop(scene, similarity(centre, np.full(2, side_px / 2), zoom, angle, rng.random() < 0.5), side_px)


def _look_up(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The nearest cell of a map, for places given as shares of its width and height."""
    size = np.array(grid.shape[1::-1])
    cells = np.clip((places * size).astype(int), 0, size - 1)
    return grid[cells[..., 1], cells[..., 0]]

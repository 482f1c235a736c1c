"""Cutting objects out of one picture and pasting them into another."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hullspot.core.geometry import bounds, fill, shared_area, shared_upright_area
from hullspot.train.data.colours import recolour
from hullspot.train.data.crops import Crop, cell_centres
from hullspot.train.data.habitats import Habitat
from hullspot.train.data.objects import Objects
from hullspot.train.data.warps import log_uniform, random_angle, similarity, source_points, target_points, warp

_TOLERANCE = 1.2
_CONTRASTS = (0.5, 1.3)


@dataclass(frozen=True, eq=False)
class Cutout:
    pixels: np.ndarray  # [H, W, 3]
    alpha: np.ndarray  # [H, W], uint8
    objects: Objects  # one, or none for a decoy


def cut_out(pixels: np.ndarray, objects: Objects, margin_px: float) -> Cutout:
    """One object with a feathered rim of its surroundings."""
    reach = int(2 * margin_px) + 2
    origin = np.floor(objects.xyxy[0, :2]) - reach
    width, height = (np.ceil(objects.xyxy[0, 2:]) + reach - origin).astype(int).tolist()
    matrix = np.column_stack([np.eye(2), -origin])
    objects = objects.moved(matrix)
    outside = np.ones((height, width), np.uint8)
    fill(outside, objects.outlines[0], 0)
    alpha = np.clip(1.5 - cv2.distanceTransform(outside, cv2.DIST_L2, 3) / margin_px, 0, 1) * 255
    return Cutout(warp(pixels, matrix, (width, height), cv2.BORDER_REFLECT), alpha.astype(np.uint8), objects)


def blend(pixels: np.ndarray, cutout: Cutout, matrix: np.ndarray) -> None:
    """Draw the cutout, under an affine transform, into the pixels."""
    height, width = cutout.alpha.shape
    reach = bounds(target_points(matrix, np.array([[0, 0], [width, 0], [width, height], [0, height]])))
    left, top, right, bottom = np.clip(np.round(reach), 0, pixels.shape[1::-1] * 2).astype(int).tolist()
    if left == right or top == bottom:
        return
    local, size = matrix - [[0, 0, left], [0, 0, top]], (right - left, bottom - top)
    source, zoom = cutout.pixels, np.sqrt(abs(np.linalg.det(matrix[:, :2])))
    if zoom < 0.6:
        source = cv2.GaussianBlur(source, (0, 0), 0.35 / zoom)
    alpha = warp(cutout.alpha, local, size).astype(np.float32) / 255
    region = pixels[top:bottom, left:right]
    region[:] = cv2.blendLinear(warp(source, local, size, cv2.BORDER_REPLICATE), region, alpha, 1 - alpha)


def paste(
    crop: Crop, cutout: Cutout, zooms: tuple[float, float], rng: np.random.Generator, home: Habitat | None = None
) -> None:
    """Paste the cutout, turned, zoomed and recoloured, where it covers no object. Sometimes a row of them.

    With a `home`, it goes only on ground like that.
    """
    side, size = len(crop.pixels), np.array(cutout.alpha.shape[::-1])
    zoom = min(log_uniform(rng, *zooms), side / size.max())
    margin = 0.3 * zoom * size.max()
    angle, mirror = random_angle(rng), rng.random() < 0.5
    tolerance = _TOLERANCE * rng.uniform(0.5, 1.5)
    for centre in rng.uniform(margin, side - margin, (4, 2)):
        matrix, settled = similarity(size / 2, centre, zoom, angle, mirror), cutout
        if home:
            here = Habitat.round_about(crop.pixels, centre, cutout.objects.lengths[0] * zoom)
            if home.strangeness(here) > tolerance:
                continue
            settled = _settled(cutout, home, here, rng)
        if _paste_at(crop, settled, matrix, rng, lit=not home):
            break
    else:
        return
    if len(cutout.objects) and rng.random() < 0.2:
        corners = cutout.objects.moved(matrix).corners[0]
        abreast = (corners[2] - corners[1]) * rng.uniform(1.08, 1.5)
        for place in range(1, rng.integers(2, 4)):
            _paste_at(crop, cutout, matrix + np.column_stack([np.zeros((2, 2)), place * abreast]), rng)


def _settled(cutout: Cutout, home: Habitat, here: Habitat, rng: np.random.Generator) -> Cutout:
    """With a rim in the colour of the new ground, and standing out from it more or less than it did."""
    contrast = log_uniform(rng, *_CONTRASTS)
    shift = (here.colour - home.colour) * (1 if rng.random() < 0.7 else 0) + home.colour * (1 - contrast)
    pixels = cv2.transform(cutout.pixels, np.column_stack([contrast * np.eye(3), shift]))
    return replace(cutout, pixels=pixels)


def is_clear(objects: Objects, corners: np.ndarray) -> bool:
    """Whether an oriented box covers none of the objects."""
    near = shared_upright_area(bounds(objects.corners), bounds(corners)) > 0
    return not any(shared_area(other, corners) > 1 for other in objects.corners[near])


def _paste_at(crop: Crop, cutout: Cutout, matrix: np.ndarray, rng: np.random.Generator, lit: bool = True) -> bool:
    side, size = len(crop.pixels), np.array(cutout.alpha.shape[::-1])
    objects = cutout.objects.moved(matrix)
    footprint = objects if len(objects) else Objects.single(0, np.array([0.0, 0, *size])).moved(matrix)
    centre = footprint.centres[0]
    if centre.min() < 4 or centre.max() > side - 4 or not is_clear(crop.objects, footprint.corners[0]):
        return False
    blend(crop.pixels, replace(cutout, pixels=recolour(cutout.pixels, rng, 0.5)) if lit else cutout, matrix)
    places = np.floor(source_points(matrix, cell_centres(side))).astype(int)
    covered = ((places >= 0) & (places < size)).all(-1)
    covered[covered] = cutout.alpha[places[covered][:, 1], places[covered][:, 0]] > 64
    crop.known |= covered
    crop.guided &= ~covered
    crop.objects = Objects.concatenate([crop.objects, objects.seen_in(side, side)])
    return True

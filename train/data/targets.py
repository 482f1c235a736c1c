"""Batches: crops, with what the network should say at each cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hullspot.core.box_code import CODE_SIZE, encode_boxes
from hullspot.core.geometry import rectangles_of_corners
from hullspot.train.data.crops import Crop, cell_centres
from hullspot.train.data.objects import IGNORED, Objects
from hullspot.train.data.warps import rotations
from hullspot.train.model.support import CENTRAL_HEAT

_SIGMA_SHARE = 1 / 6  # of the object's sides
_MIN_SIGMA_PX = 3.5
_FAINT = 0.03


@dataclass(frozen=True, eq=False)
class Batch:
    pixels: Tensor  # [B, S, S, 3], uint8
    heat: Tensor  # [B, H, W]: 1 at an object's centre, and 0 outside it
    owners: Tensor  # [B, H, W]: the object to which the heat belongs
    known: Tensor  # [B, H, W]: the cells whose class is known
    guided: Tensor  # [B, H, W]
    guide: Tensor  # [guided cells, channels]
    images: Tensor  # [objects]: the crop that each is in
    class_ids: Tensor  # [objects]
    code: Tensor  # [objects, CODE_SIZE]
    shaped: Tensor  # [objects]
    drawn: Tensor  # [objects]
    portraits: Tensor  # [objects]

    @property
    def central(self) -> Tensor:
        """[B, H, W]: the cells at the heart of an object."""
        return self.heat > CENTRAL_HEAT


def make_batch(crops: Sequence[Crop], device: torch.device) -> Batch:
    examples = [crop.objects[crop.objects.class_ids != IGNORED] for crop in crops]
    heat, owners, known = (np.stack(maps) for maps in zip(*map(_cell_targets, crops, examples), strict=True))
    starts = np.cumsum([0, *map(len, examples)])[:-1]
    every = Objects.concatenate(examples)
    guides = [crop.guide[crop.guided] for crop in crops if crop.guide is not None]
    arrays = (
        np.stack([crop.pixels for crop in crops]),
        heat.astype(np.float32),
        owners + starts[:, None, None],
        known,
        np.stack([crop.guided for crop in crops]),
        np.concatenate(guides) if guides else np.zeros((0, 0), np.float32),
        np.repeat(np.arange(len(crops)), [len(each) for each in examples]),
        every.class_ids,
        encode_boxes(every.xyxy, every.corners).reshape(-1, CODE_SIZE).astype(np.float32),
        every.shaped,
        every.drawn,
        every.portraits,
    )
    return Batch(*(torch.from_numpy(array).to(device) for array in arrays))


def _cell_targets(crop: Crop, examples: Objects) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = cell_centres(len(crop.pixels))
    known = crop.known
    if len(ignored := crop.objects[crop.objects.class_ids == IGNORED]):
        known = known & ~(_spread(ignored, cells) <= 3).all(-1).any(0)
    if not len(examples):
        return np.zeros(known.shape), np.zeros(known.shape, int), known
    spread = _spread(examples, cells)
    distance = np.square(spread).sum(-1)
    each = np.exp(-0.5 * (distance - distance.min((1, 2), keepdims=True)))
    heat = np.where(each.max(0) > _FAINT, each.max(0), 0)
    return heat, each.argmax(0), known | (heat > 0) | (spread <= 3).all(-1).any(0)


def _spread(objects: Objects, cells: np.ndarray) -> np.ndarray:
    """How many sigmas each cell lies along and across each object: [objects, H, W, 2]. Its edge is at 3."""
    _, sides, angles = rectangles_of_corners(objects.corners)
    local = (cells - objects.centres[:, None, None]) @ rotations(angles)[:, None]
    return np.abs(local) / np.maximum(sides * _SIGMA_SHARE, _MIN_SIGMA_PX)[:, None, None]

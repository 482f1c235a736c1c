"""Supports: close-ups of single examples."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from hullspot.core.geometry import sizes_of_xyxy
from hullspot.runtime.resampling import resample
from hullspot.train.data.colours import recolour
from hullspot.train.data.scenes import Example
from hullspot.train.data.warps import random_angle, similarity, warp
from hullspot.train.model.papers.detector import OBJECT_SHARE, Chips


def draw_chips(
    examples: Sequence[Sequence[Example]], count: int, side_px: int, rng: np.random.Generator, device: torch.device
) -> Chips:
    """From so many of each class's examples, at random."""
    drawn = [[own[index] for index in rng.choice(len(own), count, replace=False)] for own in examples]
    return make_chips(drawn, side_px, rng, device)


def make_chips(
    examples: Sequence[Sequence[Example]], side_px: int, rng: np.random.Generator, device: torch.device
) -> Chips:
    """From as many examples of each class, each turned by right angles, mirrored and lit at random."""
    pixels, xyxy = zip(*(_chip(example, side_px, rng) for own in examples for example in own), strict=True)
    return Chips(
        *(torch.from_numpy(np.stack(each)).to(device).unflatten(0, (len(examples), -1)) for each in (pixels, xyxy))
    )


def _chip(example: Example, side_px: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    scene, shot = example.scene, example.shape
    view_px = max(2, round(sizes_of_xyxy(shot.xyxy).max() / OBJECT_SHARE))
    matrix = similarity(shot.centres[0], np.full(2, view_px / 2), 1, random_angle(rng, True), rng.random() < 0.5)
    pixels = resample(warp(scene.pixels, matrix, (view_px, view_px), cv2.BORDER_REPLICATE), side_px, side_px)
    return recolour(pixels, rng, 0.5), (shot.moved(matrix).xyxy[0] * side_px / view_px).astype(np.float32)

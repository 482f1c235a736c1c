"""Outlines for shots that have only an upright box, so that they can be turned by any angle."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hullspot.core.box_code import decode_boxes
from hullspot.core.geometry import place, rectangles_of_corners, sizes_of_xyxy
from hullspot.train.data.objects import Objects, rounded_square
from hullspot.train.data.scenes import Example, Scene, all_examples
from hullspot.train.data.warps import similarity, warp
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.neck import STRIDE
from hullspot.train.torch_backend import TorchBackend

_VIEW_PX, _OBJECT_PX = 96, 44
_VIEWS, _TOTAL_VIEWS = 8, 800
_AGREEMENT = (0.3, 0.35)  # The starter's is under 0.3 for aeroplanes, and over 0.35 even for faint hulls.
_MOST_SLACK_PX = 3  # of the source
_OUTLINE = rounded_square(3)


def with_shapes(model: EdgeDetector, scenes: Sequence[Scene], scale: float) -> list[Scene]:
    """The scenes, with an outline for each example: the base model's box branch says how it lies in its box."""
    wanted = [example for example in all_examples(scenes) if not example.shape.shaped[0]]
    if not wanted:
        return list(scenes)
    views = int(np.clip(_TOTAL_VIEWS // len(wanted), 1, _VIEWS))
    shots = Objects.concatenate([example.shape for example in wanted])
    backend = TorchBackend(model)
    code = np.concatenate([_read_codes(backend, wanted[i : i + 16], views) for i in range(0, len(wanted), 16)])
    # Where the base model cannot see a class's extent (it misses an aeroplane's wings), the class is taken as round.
    agreement = np.exp(-np.abs(code[:, 2:4] - np.log(sizes_of_xyxy(shots.xyxy))).sum(1))
    for class_id in np.unique(shots.class_ids):
        own = shots.class_ids == class_id
        code[own, 5:7] *= np.interp(np.median(agreement[own]), _AGREEMENT, (0, 1))
    shapes = dict(zip(wanted, map(fit_shape, shots.class_ids, shots.xyxy, decode_boxes(code)[1]), strict=True))
    slack_px = np.median(sizes_of_xyxy(shots.xyxy) - np.exp(code[:, 2:4])).clip(0, _MOST_SLACK_PX * scale)
    for shape in shapes.values():
        shape.slack_px[:] = slack_px

    def shaped(scene: Scene) -> Scene:
        parts = [shapes.get(Example(scene, index), scene.objects[[index]]) for index in range(len(scene.objects))]
        return replace(scene, objects=Objects.concatenate(parts))

    return [shaped(scene) for scene in scenes]


def fit_shape(class_id: int, xyxy: np.ndarray, corners: np.ndarray) -> Objects:
    """An object that fills the upright box, and lies in it as the oriented box does."""
    return Objects.single(class_id, xyxy, place(_OUTLINE, *rectangles_of_corners(corners[None]))[0])


def _read_codes(backend: TorchBackend, shots: Sequence[Example], views: int) -> np.ndarray:
    """Each shot's box code in its scene's pixels, with the oriented part averaged over turned views."""
    angles, middle = np.arange(views) * 2 * np.pi / views, np.full(2, _VIEW_PX / 2)
    zooms, turned = [], []
    for shot in shots:
        zooms.append(_OBJECT_PX / shot.length_px)
        matrices = (similarity(shot.shape.centres[0], middle, zooms[-1], angle) for angle in angles)
        turned += [warp(shot.scene.pixels, matrix, (_VIEW_PX, _VIEW_PX), cv2.BORDER_REPLICATE) for matrix in matrices]
    heart = slice(_VIEW_PX // STRIDE // 2 - 1, _VIEW_PX // STRIDE // 2 + 1)
    seen = backend.run(np.stack(turned))[1][..., heart, heart].mean((2, 3), float).reshape(len(shots), views, -1)
    code = seen[:, 0].copy()
    code[:, 2:5] -= np.log(zooms)[:, None]
    for channel, fold in ((5, 2), (7, 4)):
        unturned = ((seen[..., channel] + 1j * seen[..., channel + 1]) * np.exp(-1j * fold * angles)).mean(1)
        code[:, channel], code[:, channel + 1] = unturned.real, unturned.imag
    return code

"""Outlines for shots that have only an upright box, so that they can be turned by any angle."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hullspot.core.box_code import decode_boxes
from hullspot.core.geometry import place, rectangles_of_corners
from hullspot.train.data.objects import IGNORED, Objects, rounded_square
from hullspot.train.data.scenes import Scene
from hullspot.train.data.warps import similarity, warp
from hullspot.train.model.detector import FewShotDetector
from hullspot.train.model.neck import STRIDE
from hullspot.train.torch_backend import TorchBackend

_VIEW_PX, _OBJECT_PX = 96, 44
_VIEWS, _TOTAL_VIEWS = 8, 800
_OUTLINE = rounded_square(3)


def with_shapes(model: FewShotDetector, scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes, with an outline for each example: the base model's box branch says how it lies in its box."""
    wanted = [np.flatnonzero(~scene.objects.shaped & (scene.objects.class_ids != IGNORED)) for scene in scenes]
    views = int(np.clip(_TOTAL_VIEWS // max(sum(map(len, wanted)), 1), 1, _VIEWS))
    backend, shaped = TorchBackend(model), []
    for scene, indices in zip(scenes, wanted, strict=True):
        parts = [scene.objects[[index]] for index in range(len(scene.objects))]
        for index, code in zip(indices, _read_codes(backend, scene, indices, views), strict=True):
            parts[index] = fit_shape(int(parts[index].class_ids[0]), parts[index].xyxy[0], decode_boxes(code[None])[1])
        shaped.append(replace(scene, objects=Objects.concatenate(parts)))
    return shaped


def fit_shape(class_id: int, xyxy: np.ndarray, corners: np.ndarray) -> Objects:
    """An object that fills the upright box, and lies in it as the oriented box [1, 4, 2] does."""
    return Objects.single(class_id, xyxy, place(_OUTLINE, *rectangles_of_corners(corners))[0])


def _read_codes(backend: TorchBackend, scene: Scene, indices: np.ndarray, views: int) -> list[np.ndarray]:
    """Each object's box code, averaged over turned views of it."""
    angles, codes = np.arange(views) * 2 * np.pi / views, []
    objects, middle = scene.objects[indices], np.full(2, _VIEW_PX / 2)
    heart = slice(_VIEW_PX // STRIDE // 2 - 1, _VIEW_PX // STRIDE // 2 + 1)
    for start in range(0, len(objects), 16):
        turned = [
            warp(
                scene.pixels,
                similarity(centre, middle, _OBJECT_PX / length, angle),
                (_VIEW_PX,) * 2,
                cv2.BORDER_REPLICATE,
            )
            for centre, length in zip(
                objects.centres[start : start + 16], objects.lengths[start : start + 16], strict=True
            )
            for angle in angles
        ]
        seen = backend.run(np.stack(turned))[1][..., heart, heart].mean((2, 3)).astype(float)
        for code in seen.reshape(-1, views, seen.shape[1]):
            twice, fourfold = (
                (code[:, k] + 1j * code[:, k + 1]) * np.exp(-1j * n * angles) for k, n in ((5, 2), (7, 4))
            )
            lie = [twice.mean().real, twice.mean().imag, fourfold.mean().real, fourfold.mean().imag]
            codes.append(np.array([0, 0, 0, 0, 3, *lie]))
    return codes

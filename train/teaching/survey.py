"""A first look, with the base model as it is: what the shots are like, and what in their images is unlike them."""

import math
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from hullspot.core.sampling import exactly
from hullspot.runtime.backends.padding import pad_tile
from hullspot.train.data.crops import random_crop
from hullspot.train.data.scenes import Scene, examples_by_class
from hullspot.train.data.targets import make_batch
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.neck import STRIDE
from hullspot.train.model.support import pool_supports
from hullspot.train.teaching.lesson import Lesson

_SUPPORT_VIEWS, _SUPPORT_PX = 192, 128
_SURVEYED_PX = 20_000_000
_MOST_ALIKE = 0.06  # of the cells. Objects are rare, and what is left unknown hides the hardest background.
_ALIKE = 0.45  # of the way from the average cell to a class's average shot


@torch.no_grad()
def encode_shots(model: EdgeDetector, lesson: Lesson, rng: np.random.Generator) -> Tensor:
    """Each class's mean features over turned views of its shots: [classes, channels]."""
    classes, prototypes = len(lesson.info.classes), []
    views = max(8, _SUPPORT_VIEWS // max(classes, 4))
    for own in examples_by_class(lesson.scenes, classes):
        crops = [
            random_crop(replace(shot.scene, objects=shot.shape), shot.shape.xyxy[0], _SUPPORT_PX, (0.85, 1.2), rng)
            for shot in exactly(own, views)
        ]
        batch = make_batch(crops, model.vectors.device)
        pooled = pool_supports(model.eval().query(batch.pixels)[0], batch.heat, batch.owners, len(batch.class_ids))
        prototypes.append(pooled.sum(0) / max(len(pooled), 1))
    return torch.stack(prototypes)


@torch.no_grad()
def survey(model: EdgeDetector, lesson: Lesson, prototypes: Tensor) -> Lesson:
    """Mark as background what is unlike every class, in the scenes whose labels may be incomplete."""
    doubtful = [scene for scene in lesson.scenes if scene.known is not None]
    if not doubtful:
        return lesson
    doubtful.sort(key=lambda scene: not scene.examples)
    within = np.cumsum([scene.size_px.prod() for scene in doubtful]) <= _SURVEYED_PX
    features = {scene: _features(model, scene) for scene in doubtful[: within.sum()]}
    cells = torch.cat([each[::2, ::2].flatten(0, 1) for each in features.values()])
    mean = cells.mean(0)
    spread = (cells - mean).T @ (cells - mean) / len(cells)
    # Linear discriminants, scaled so that the average cell gives 0 and the class's average shot gives 1.
    ridge = (0.3 * spread.diagonal().mean() + 1e-4) * torch.eye(len(mean), device=mean.device)
    directions = torch.linalg.solve(spread + ridge, (prototypes - mean).T)
    directions /= ((prototypes - mean).T * directions).sum(0).clamp(min=1e-6)
    likeness = ((cells - mean) @ directions).amax(-1)
    alike = max(_ALIKE, float(likeness.kthvalue(math.ceil((1 - _MOST_ALIKE) * len(cells))).values))
    reach = int(np.clip(0.3 * lesson.info.longest_px / STRIDE, 1, 4))
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)

    def surveyed(scene: Scene) -> Scene:
        unlike = ((features[scene] - mean) @ directions).amax(-1) < alike
        return replace(scene, known=cv2.erode(unlike.byte().cpu().numpy(), kernel))

    useful = [scene for scene in lesson.scenes if scene in features or scene.examples]
    return replace(lesson, scenes=[surveyed(scene) if scene in features else scene for scene in useful])


def _features(model: EdgeDetector, scene: Scene) -> Tensor:
    """[rows, columns, channels]"""
    rows, columns = (max(1, round(side / STRIDE)) for side in scene.pixels.shape[:2])
    pixels = torch.from_numpy(pad_tile(scene.pixels)[None]).to(model.vectors.device)
    return model.eval().query(pixels)[0][0, :, :rows, :columns].permute(1, 2, 0)

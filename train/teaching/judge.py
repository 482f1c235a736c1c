"""The teacher's opinion of whether a find is one of the taught classes."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from hullspot.core.sampling import pick, spread_out
from hullspot.train.data.scenes import Scene
from hullspot.train.data.warps import similarity, warp
from hullspot.train.teacher import PATCH_PX, Teacher
from hullspot.train.teaching.lesson import Lesson, all_examples
from hullspot.train.teaching.sampler import Place

_CHIP_PX = 7 * PATCH_PX
_CONTEXT = 1.35  # the chip's side, in lengths of the box
_SHOT_CHIPS, _PLAIN_CHIPS = 180, 120
_RIDGE = 0.3
UNLIKE, LIKE = 0.4, 0.7


class Judge:
    """Ridge regression on the teacher's features, from turned shots against known background."""

    def __init__(self, teacher: Teacher, lesson: Lesson, rng: np.random.Generator) -> None:
        self._teacher, self._classes = teacher, len(lesson.info.classes)
        examples, shots = all_examples(lesson.scenes), []
        for class_id in range(self._classes):
            own = [(scene, scene.objects[[i]]) for scene, i in examples if scene.objects.class_ids[i] == class_id]
            shots += spread_out(own, max(3, _SHOT_CHIPS // 4 // self._classes))
        turns = int(np.clip(_SHOT_CHIPS // len(shots), 2, 12))
        chips = [
            _chip(scene, shot.xyxy[0], rng.uniform(0.85, 1.2), 2 * np.pi * turn / turns, bool(turn % 2))
            for scene, shot in shots
            for turn in range(turns)
        ]
        self._shots = teacher.describe_chips(np.stack(chips)).unflatten(0, (len(shots), turns))
        self._shot_classes = torch.tensor([int(shot.class_ids[0]) for _, shot in shots])
        self._negatives = self.describe(_plain_places(lesson, [shot.lengths[0] for _, shot in shots], rng))
        self.learn_background([correction.place for correction in spread_out(lesson.corrections, _PLAIN_CHIPS)])

    def describe(self, places: Sequence[Place]) -> Tensor:
        if not places:
            return self._shots.new_zeros(0, self._shots.shape[-1])
        return self._teacher.describe_chips(np.stack([_chip(scene, xyxy) for scene, xyxy in places]))

    def learn_background(self, places: Sequence[Place]) -> None:
        self._negatives = torch.cat([self._negatives, self.describe(places)])

    def likeness(self, places: Sequence[Place]) -> np.ndarray:
        """For each place and class: 0 for background, and 1 for as like the class as a shot is to the other shots.

        The places that are clearly unlike the shots become background for a second opinion, and for later ones:
        random background holds little of the clutter that a detector stops at.
        """
        features = self.describe(places)
        self._negatives = torch.cat([self._negatives, features[self._likeness(features).amax(1) < UNLIKE]])
        return self._likeness(features).numpy()

    def _likeness(self, features: Tensor) -> Tensor:
        every = torch.ones_like(self._shot_classes, dtype=torch.bool)
        held_out = torch.full((self._classes,), 0.7)
        opinions = torch.full((len(self._shots),), torch.nan)
        for fold in range(5):
            left_out = torch.arange(len(every)) % 5 == fold
            said = self._predict(~left_out, self._shots[left_out].mean(1))
            opinions[left_out] = said.gather(1, self._shot_classes[left_out, None])[:, 0]
        for class_id in range(self._classes):
            if len(own := opinions[self._shot_classes == class_id]) > 1:
                held_out[class_id] = own.median().clamp(0.5, 1)
        return self._predict(every, features) / held_out

    def _predict(self, shots: Tensor, features: Tensor) -> Tensor:
        known = torch.cat([self._shots[shots].flatten(0, 1), self._negatives])
        targets = torch.zeros(len(known), self._classes)
        class_ids = self._shot_classes[shots].repeat_interleave(self._shots.shape[1])
        targets[torch.arange(len(class_ids)), class_ids] = 1
        weights = torch.linalg.solve(known @ known.T + _RIDGE * torch.eye(len(known)), targets)
        return features @ (known.T @ weights)


def _chip(scene: Scene, xyxy: np.ndarray, zoom: float = 1.0, angle: float = 0.0, mirror: bool = False) -> np.ndarray:
    zoom *= _CHIP_PX / (_CONTEXT * max(*(xyxy[2:] - xyxy[:2]), 8))
    matrix = similarity((xyxy[:2] + xyxy[2:]) / 2, np.full(2, _CHIP_PX / 2), zoom, angle, mirror)
    return warp(scene.pixels, matrix, (_CHIP_PX, _CHIP_PX), cv2.BORDER_REFLECT)


def _plain_places(lesson: Lesson, lengths: Sequence[float], rng: np.random.Generator) -> list[Place]:
    """Boxes of the shots' sizes at random, on what is known to be background."""
    places: list[Place] = []
    scenes = lesson.backdrops()
    for _ in range(10 * _PLAIN_CHIPS):
        scene = pick(scenes, rng)
        centre, half = rng.uniform(0, scene.pixels.shape[1::-1]), rng.choice(lengths) * rng.uniform(0.3, 0.7)
        if scene.is_background(np.concatenate([centre - half / 2, centre + half / 2])):
            places.append((scene, np.concatenate([centre - half, centre + half])))
    return places[:_PLAIN_CHIPS]

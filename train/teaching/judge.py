"""The teacher's opinion of whether a find is one of the taught classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hullspot.core.geometry import UNIT_SQUARE, bounds, place, rectangles_of_corners
from hullspot.core.sampling import pick, spread_out
from hullspot.runtime.close_ups import close_ups
from hullspot.train.data.colours import recolour
from hullspot.train.data.scenes import Sight, examples_by_class
from hullspot.train.teacher import CHANNELS, Teacher
from hullspot.train.teaching.lesson import Lesson

_SHOT_VIEWS, _PLAIN_VIEWS = 180, 120
_ROUND = 1.4  # A box less elongated than this may be found at any angle.
_RIDGE = 0.3
_SCHOOLING = 20  # background scenes
# The likeness under which a find is background, and that over which it is an example. A judge that has seen no
# background images knows few things that merely look like a class, so it asks for more.
_BOUNDS, _UNSCHOOLED_BOUNDS = (0.35, 0.65), (0.5, 0.85)


class Judge:
    """Ridge regression on the teacher's features of close-ups, from the shots against known background."""

    def __init__(self, teacher: Teacher, lesson: Lesson, rng: np.random.Generator) -> None:
        self.teacher, self.classes = teacher, len(lesson.info.classes)
        self.unlike, self.like = _BOUNDS if len(lesson.backgrounds) >= _SCHOOLING else _UNSCHOOLED_BOUNDS
        most = max(3, _SHOT_VIEWS // 4 // self.classes)
        shots = [shot for own in examples_by_class(lesson.scenes, self.classes) for shot in spread_out(own, most)]
        sights = [shot.sight for shot in shots]
        self.shots = self.describe_varied(sights, int(np.clip(_SHOT_VIEWS // len(shots), 2, 12)), rng)
        self.shot_classes = torch.tensor([shot.class_id for shot in shots])
        corrections = [one.sight for one in spread_out(lesson.corrections, _PLAIN_VIEWS)]
        self.negatives = self.describe(_plain_sights(lesson, sights, rng) + corrections)

    def describe(self, sights: Sequence[Sight]) -> Tensor:
        if not sights:
            return torch.zeros(0, 2 * CHANNELS)
        return self.teacher.describe_chips(np.concatenate([close_ups(one.pixels, box[None]) for one, box in sights]))

    def describe_varied(self, sights: Sequence[Sight], views: int, rng: np.random.Generator) -> Tensor:
        """Each from boxes as rough as a detector's, mirrored and in other light: [sights, views, channels]."""
        chips = [
            recolour(np.ascontiguousarray(chip[:: (-1) ** view, :: (-1) ** (view // 2)]), rng, 0.5)
            for scene, corners in sights
            for view, chip in enumerate(close_ups(scene.pixels, _roughened(corners, views, rng)))
        ]
        return self.teacher.describe_chips(np.stack(chips)).unflatten(0, (len(sights), views))

    def learn_background(self, sights: Sequence[Sight]) -> None:
        self.negatives = torch.cat([self.negatives, self.describe(sights)])

    def likeness(self, sights: Sequence[Sight], suspects: np.ndarray | bool = False) -> np.ndarray:
        """For each sight and class: 0 for background, and 1 for as like the class as a shot is to the other shots.

        Those that are clearly unlike the shots become background for a second opinion, and for later ones:
        random background holds little of the clutter that a detector stops at. So do the `suspects`, which
        lie on what was taken for background, unless they are fairly like the shots.
        """
        features = self.describe(sights)
        limits = np.where(suspects, (self.like + self.unlike) / 2, self.unlike)
        unlike = (features @ self.weights()).sum(1).numpy() < limits
        self.negatives = torch.cat([self.negatives, features[torch.from_numpy(unlike)]])
        return (features @ self.weights()).numpy()

    def weights(self) -> Tensor:
        """What turns features into likeness: [channels, classes]."""
        every = torch.ones_like(self.shot_classes, dtype=torch.bool)
        held_out = torch.full((self.classes,), 0.7)
        opinions = torch.full((len(self.shots),), torch.nan)
        for fold in range(5):
            left_out = torch.arange(len(every)) % 5 == fold
            opinions[left_out] = (self.shots[left_out].mean(1) @ self._fit(~left_out)).sum(1)
        for class_id in range(self.classes):
            if len(own := opinions[self.shot_classes == class_id]) > 1:
                held_out[class_id] = own.median().clamp(0.5, 1)
        return self._fit(every) / held_out

    def _fit(self, shots: Tensor) -> Tensor:
        known = torch.cat([self.shots[shots].flatten(0, 1), self.negatives])
        targets = torch.zeros(len(known), self.classes)
        class_ids = self.shot_classes[shots].repeat_interleave(self.shots.shape[1])
        targets[torch.arange(len(class_ids)), class_ids] = 1
        return ridge(known, targets)


def ridge(features: Tensor, targets: Tensor) -> Tensor:
    return torch.linalg.solve(features.T @ features + _RIDGE * torch.eye(features.shape[1]), features.T @ targets)


def _roughened(corners: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    centres, sides, angles = rectangles_of_corners(corners[None])
    turns = rng.uniform(0, np.pi, count) if sides[0, 0] < _ROUND * sides[0, 1] else rng.normal(0, 0.03, count)
    shifts, factors = rng.normal(0, 0.04, (count, 2)) * sides.min(), np.exp(rng.normal(0, 0.07, (count, 2)))
    return place(UNIT_SQUARE, centres + shifts, sides * factors, angles + turns)


def _plain_sights(lesson: Lesson, shots: Sequence[Sight], rng: np.random.Generator) -> list[Sight]:
    """Boxes like the shots' at random, on what is known to be background."""
    sights: list[Sight] = []
    scenes = [lesson.backdrops(), lesson.backgrounds or lesson.backdrops()]
    for attempt in range(10 * _PLAIN_VIEWS):
        scene, sides = pick(scenes[attempt % 2], rng), rectangles_of_corners(pick(shots, rng)[1][None])[1]
        centre = rng.uniform(0, scene.size_px, (1, 2))
        corners = place(UNIT_SQUARE, centre, sides * rng.uniform(0.6, 1.4), rng.uniform(0, np.pi, 1))[0]
        if len(sights) < _PLAIN_VIEWS and scene.is_background(bounds((corners + centre) / 2)):
            sights.append((scene, corners))
    return sights

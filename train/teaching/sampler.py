"""The crops of teaching: examples in their own surroundings, and pasted onto background."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hullspot.core.sampling import exactly, pick, spread_out
from hullspot.runtime.tiling import padded
from hullspot.train.data.colours import degrade, recolour
from hullspot.train.data.crops import Crop, random_crop
from hullspot.train.data.objects import Objects
from hullspot.train.data.pasting import Cutout, cut_out, paste
from hullspot.train.data.scenes import Example, Place, Scene, all_examples
from hullspot.train.teaching.lesson import Lesson

_SHOT_SHARE = 0.35  # of the examples are shots, however many have been mined
_CORRECTION_SHARE = 0.04, 0.25  # of the backdrops: for each box labelled `background`, and for all of them
_STRAYS = 0.3  # of the pasted examples go on any ground, and the rest only on ground like their own
_LEAST_SOURCE_PX = 7
CROWD = 12  # labelled objects in one place
_BATCH_PX = 16 * 160 * 160
_NEAR_ZOOMS, _FAR_ZOOMS = (0.7, 1.4), (0.3, 2.2)


class TeachingSampler:
    def __init__(self, lesson: Lesson, rng: np.random.Generator, confusers: Sequence[Place] = ()) -> None:
        """`confusers` are places that the model mistakes for a class."""
        self._lesson, self._rng, self._confusers = lesson, rng, confusers
        self._backdrops, examples = lesson.backdrops(), all_examples(lesson.scenes)
        self._correcting = min(_CORRECTION_SHARE[0] * len(lesson.corrections), _CORRECTION_SHARE[1])
        by_class = defaultdict(list)
        for example in examples:
            by_class[example.class_id].append(example)
        self._by_class = [_without_crowding(own) for own in by_class.values()]
        self._shots = [[example for example in own if example.drawn] for own in self._by_class]
        long_px = max(np.percentile(_lengths_px(own), 75) for own in self._shots)
        self.side_px = int(np.clip(padded(round(1.5 * long_px)), 160, 256))
        self.batch = _BATCH_PX // self.side_px**2
        # An enlarged object that is reduced again is sharper and smaller than any that the sensor gives.
        least = _LEAST_SOURCE_PX * lesson.info.scale / np.median(_lengths_px(examples))
        self._far_zooms = float(np.clip(least, _FAR_ZOOMS[0], _NEAR_ZOOMS[0])), _FAR_ZOOMS[1]

    def crops(self) -> list[Crop]:
        return [self._crop() for _ in range(self.batch)]

    def correction_crops(self) -> list[list[Crop]]:
        """Batches of the boxes labelled `background`, turned but otherwise as they are."""
        corrections = exactly(self._lesson.corrections, 4 * self.batch) if self._lesson.corrections else []
        crops = [random_crop(*one.place, self.side_px, (0.9, 1.1), self._rng) for one in corrections]
        return [crops[start : start + self.batch] for start in range(0, len(crops), self.batch)]

    def _crop(self) -> Crop:
        rng = self._rng
        if rng.random() < 0.35:
            crop = random_crop(*self._example().place, self.side_px, self._zooms(), rng)
        else:
            crop = random_crop(*self._backdrop(), self.side_px, self._zooms(), rng)
            for _ in range(rng.integers(0, 4)):
                example = self._example()
                home = example.home if rng.random() > _STRAYS else None
                paste(crop, self._cutout(example.scene, example.shape), self._zooms(), rng, home)
            if rng.random() < 0.5 and (decoy := self._decoy()):
                paste(crop, decoy, self._zooms(), rng)
        crop.pixels = degrade(recolour(crop.pixels, rng), rng)
        return crop

    def _zooms(self) -> tuple[float, float]:
        return _NEAR_ZOOMS if self._rng.random() < 0.65 else self._far_zooms

    def _example(self) -> Example:
        return pick(pick(self._shots if self._rng.random() < _SHOT_SHARE else self._by_class, self._rng), self._rng)

    def _backdrop(self) -> tuple[Scene, np.ndarray | None]:
        rng, lesson = self._rng, self._lesson
        if self._correcting and rng.random() < self._correcting:
            return pick(lesson.corrections, rng).place
        if self._confusers and rng.random() < 0.35:
            return pick(self._confusers, rng)
        scenes = lesson.backgrounds if lesson.backgrounds and rng.random() < 0.55 else self._backdrops
        return pick(scenes, rng), None

    def _cutout(self, scene: Scene, shape: Objects) -> Cutout:
        return cut_out(scene.pixels, shape, 1.5 + self._rng.uniform(0.02, 0.1) * shape.lengths[0])

    def _decoy(self) -> Cutout | None:
        """Background in the shape of an example, so that a pasted edge is no sign of a class."""
        if self._correcting and self._rng.random() < 2 * self._correcting:
            correction = pick(self._lesson.corrections, self._rng)
            return self._blank(correction.scene, correction.shape) if correction.stands_alone else None
        shape = self._example().shape
        scene, focus = self._backdrop()
        centre = self._rng.uniform(0, scene.size_px) if focus is None else (focus[:2] + focus[2:]) / 2
        shape = shape.moved(np.column_stack([np.eye(2), centre - shape.centres[0]]))
        return self._blank(scene, shape) if scene.is_background(shape.xyxy[0]) else None

    def _blank(self, scene: Scene, shape: Objects) -> Cutout:
        return replace(self._cutout(scene, shape), objects=Objects.concatenate([]))


def _lengths_px(examples: Sequence[Example]) -> list[float]:
    return [example.length_px for example in spread_out(examples, 50)]


def _without_crowding(examples: Sequence[Example]) -> list[Example]:
    """Of a scene's labelled objects only a few, or one marina would outnumber every other ship."""
    drawn = defaultdict(list)
    for example in examples:
        if example.drawn:
            drawn[example.scene].append(example)
    kept = {example for own in drawn.values() for example in spread_out(own, CROWD)}
    return [example for example in examples if example in kept or not example.drawn]

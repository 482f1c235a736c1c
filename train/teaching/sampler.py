"""The crops of teaching: examples in their own surroundings, and pasted onto background."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hullspot.core.sampling import exactly, pick, spread_out
from hullspot.runtime.tiling import padded
from hullspot.train.data.colours import degrade, recolour
from hullspot.train.data.crops import Crop, random_crop
from hullspot.train.data.habitats import home_of
from hullspot.train.data.objects import Objects
from hullspot.train.data.pasting import Cutout, cut_out, paste
from hullspot.train.data.scenes import Scene
from hullspot.train.teaching.lesson import Lesson, all_examples

_SHOT_SHARE = 0.35  # of the examples are shots, however many have been mined
_CORRECTION_SHARE = 0.04, 0.25  # of the backdrops: for each box labelled `background`, and for all of them
_STRAYS = 0.3  # of the pasted examples go on any ground, and the rest only on ground like their own
_LEAST_SOURCE_PX = 7
CROWD = 12  # labelled objects in one place
_BATCH_PX = 16 * 160 * 160
_NEAR_ZOOMS, _FAR_ZOOMS = (0.7, 1.4), (0.3, 2.2)
Place = tuple[Scene, np.ndarray]  # an upright box in a scene


class TeachingSampler:
    def __init__(self, lesson: Lesson, rng: np.random.Generator, confusers: Sequence[Place] = ()) -> None:
        """`confusers` are places that the model mistakes for a class."""
        self._lesson, self._rng, self._confusers = lesson, rng, confusers
        self._backdrops, examples = lesson.backdrops(), all_examples(lesson.scenes)
        self._correcting = min(_CORRECTION_SHARE[0] * len(lesson.corrections), _CORRECTION_SHARE[1])
        by_class = defaultdict(list)
        for scene, index in examples:
            by_class[int(scene.objects.class_ids[index])].append((scene, index))
        self._by_class = [_without_crowding(own) for own in by_class.values()]
        self._shots = [[(scene, i) for scene, i in own if scene.objects.drawn[i]] for own in self._by_class]
        some = (spread_out(own, 50) for own in self._shots)
        long_px = max(np.percentile([scene.objects[[index]].lengths[0] for scene, index in own], 75) for own in some)
        self.side_px = int(np.clip(padded(round(1.5 * long_px)), 160, 256))
        # An enlarged object that is reduced again is sharper and smaller than any that the sensor gives.
        typical_px = np.median([scene.objects[[index]].lengths[0] for scene, index in spread_out(examples, 50)])
        least = np.clip(_LEAST_SOURCE_PX * lesson.info.scale / typical_px, _FAR_ZOOMS[0], _NEAR_ZOOMS[0])
        self._far_zooms = float(least), _FAR_ZOOMS[1]
        self.batch = _BATCH_PX // self.side_px**2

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
            scene, index = self._example()
            crop = random_crop(scene, scene.objects[[index]].xyxy[0], self.side_px, self._zooms(), rng)
        else:
            crop = random_crop(*self._backdrop(), self.side_px, self._zooms(), rng)
            for _ in range(rng.integers(0, 4)):
                scene, index = self._example()
                home = home_of(scene, index) if rng.random() > _STRAYS else None
                paste(crop, self._cutout(scene, index), self._zooms(), rng, home)
            if rng.random() < 0.5 and (decoy := self._decoy()):
                paste(crop, decoy, self._zooms(), rng)
        crop.pixels = degrade(recolour(crop.pixels, rng), rng)
        return crop

    def _zooms(self) -> tuple[float, float]:
        return _NEAR_ZOOMS if self._rng.random() < 0.65 else self._far_zooms

    def _example(self) -> tuple[Scene, int]:
        return pick(pick(self._shots if self._rng.random() < _SHOT_SHARE else self._by_class, self._rng), self._rng)

    def _backdrop(self) -> tuple[Scene, np.ndarray | None]:
        rng, lesson = self._rng, self._lesson
        if self._correcting and rng.random() < self._correcting:
            return pick(lesson.corrections, rng).place
        if self._confusers and rng.random() < 0.35:
            return pick(self._confusers, rng)
        scenes = lesson.backgrounds if lesson.backgrounds and rng.random() < 0.55 else self._backdrops
        return pick(scenes, rng), None

    def _cutout(self, scene: Scene, index: int) -> Cutout:
        shot = scene.objects[[index]]
        return cut_out(scene.pixels, shot, 1.5 + self._rng.uniform(0.02, 0.1) * shot.lengths[0])

    def _decoy(self) -> Cutout | None:
        """Background in the shape of an example, so that a pasted edge is no sign of a class."""
        if self._correcting and self._rng.random() < 2 * self._correcting:
            correction = pick(self._lesson.corrections, self._rng)
            return self._blank(correction.scene, correction.shape) if correction.stands_alone else None
        (donor, index), (scene, focus) = self._example(), self._backdrop()
        shape, size = donor.objects[[index]], np.array(scene.pixels.shape[1::-1])
        centre = self._rng.uniform(0, size) if focus is None else (focus[:2] + focus[2:]) / 2
        shape = shape.moved(np.column_stack([np.eye(2), centre - shape.centres[0]]))
        return self._blank(scene, shape) if scene.is_background(shape.xyxy[0]) else None

    def _blank(self, scene: Scene, shape: Objects) -> Cutout:
        cutout = self._cutout(Scene(scene.pixels, shape), 0)
        return Cutout(cutout.pixels, cutout.alpha, Objects.concatenate([]))


def _without_crowding(examples: Sequence[tuple[Scene, int]]) -> list[tuple[Scene, int]]:
    """Of a scene's labelled objects only a few, or one marina would outnumber every other ship."""
    drawn: dict[Scene, list[int]] = defaultdict(list)
    for scene, index in examples:
        drawn[scene] += [index] * int(scene.objects.drawn[index])
    kept = {scene: set(spread_out(own, CROWD)) for scene, own in drawn.items()}
    return [(scene, index) for scene, index in examples if index in kept[scene] or not scene.objects.drawn[index]]

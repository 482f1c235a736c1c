"""The crops of base training: real objects of every class, and invented kinds pasted among them."""

from collections.abc import Sequence

import numpy as np

from hullspot.core.sampling import pick
from hullspot.train.data.colours import degrade, recolour
from hullspot.train.data.crops import Crop, random_crop
from hullspot.train.data.inventions import invent_kind
from hullspot.train.data.pasting import Cutout, cut_out, paste
from hullspot.train.data.scenes import Scene

CROP_PX = 224
INVENTED_KINDS = 6
KIND_LIFE_STEPS = 6
_ZOOMS = (0.6, 1.5)


class EpisodeSampler:
    """The crops of a step depend only on the seed and the step, so a resumed run sees the same ones."""

    def __init__(self, sets: Sequence[Sequence[Scene]], classes: int, seed: int) -> None:
        self._classes, self._seed = classes, seed
        self._scenes = [scene for scenes in sets for scene in scenes]
        self._guided = [scene for scene in self._scenes if scene.guide is not None]
        self._objects = [(scene, index) for scene in self._scenes for index in scene.examples]
        weights = np.concatenate([_balanced_weights(scenes, classes) for scenes in sets])
        self._cumulative = np.cumsum(weights / weights.sum())

    def crops(self, step: int, count: int) -> list[Crop]:
        rng = np.random.default_rng([self._seed, 0, step])
        kinds_rng = np.random.default_rng([self._seed, 1, step // KIND_LIFE_STEPS])
        kinds = [invent_kind(self._classes + slot, self._scenes, kinds_rng) for slot in range(INVENTED_KINDS)]
        return [self._crop(kinds, rng) for _ in range(count)]

    def _crop(self, kinds: list[Cutout], rng: np.random.Generator) -> Crop:
        scene, index = self._pick(rng)
        if rng.random() < 0.25:
            crop = random_crop(self._any_scene(rng), None, CROP_PX, _ZOOMS, rng)
        else:
            crop = random_crop(scene, scene.objects.xyxy[index], CROP_PX, _ZOOMS, rng)
        if rng.random() < 0.2:
            donor, index = self._pick(rng)
            if donor.objects.shaped[index] and donor.objects.lengths[index] < CROP_PX / 2:
                paste(crop, cut_out(donor.pixels, donor.objects[[index]], rng.uniform(1.5, 4)), _ZOOMS, rng)
        for _ in range(rng.integers(1, 4) if rng.random() < 0.4 else 0):
            paste(crop, pick(kinds, rng), _ZOOMS, rng)
        crop.pixels = degrade(recolour(crop.pixels, rng), rng)
        return crop

    def _any_scene(self, rng: np.random.Generator) -> Scene:
        """Mostly one that the teacher has described."""
        scenes = self._guided if self._guided and rng.random() < 0.8 else self._scenes
        return pick(scenes, rng)

    def _pick(self, rng: np.random.Generator) -> tuple[Scene, int]:
        return self._objects[int(np.searchsorted(self._cumulative[:-1], rng.random()))]


def _balanced_weights(scenes: Sequence[Scene], classes: int) -> np.ndarray:
    """How often to centre on each object of one label file: rare classes and sparse scenes get more turns."""
    each = [scene.objects.class_ids[scene.examples] for scene in scenes]
    class_ids = np.concatenate(each)
    weights = np.concatenate([np.bincount(ids)[ids] ** -0.5 for ids in each])
    share = np.bincount(class_ids, minlength=classes) ** 0.25
    return weights * share[class_ids] / np.bincount(class_ids, weights)[class_ids]

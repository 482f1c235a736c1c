"""The crops of base training: real objects of every class, and invented kinds pasted among them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hullspot.core.sampling import pick
from hullspot.train.data.colours import degrade, recolour
from hullspot.train.data.crops import Crop, random_crop
from hullspot.train.data.inventions import invent_kind
from hullspot.train.data.pasting import Cutout, cut_out, paste
from hullspot.train.data.scenes import Example, Scene, all_examples
from hullspot.train.processes import rank

KIND_LIFE_STEPS = 6
_ZOOMS = (0.6, 1.5)


class EpisodeSampler:
    """The crops of a step depend only on the seed, the step and the process, so a resumed run sees the same ones."""

    def __init__(self, sets: Sequence[Sequence[Scene]], classes: int, seed: int, crop_px: int, invented: int) -> None:
        self._classes, self._seed, self._crop_px, self._invented = classes, seed, crop_px, invented
        self._scenes = [scene for scenes in sets for scene in scenes]
        self._guided = [scene for scene in self._scenes if scene.guide is not None]
        self._examples = all_examples(self._scenes)
        self._class_ids = np.array([example.class_id for example in self._examples])
        self._weights = np.concatenate([_balanced_weights(scenes, classes) for scenes in sets])
        self._kinds = lru_cache(1)(self._invent)

    def crops(self, step: int, count: int, classes: np.ndarray | None = None) -> list[Crop]:
        """Most are centred on an object: of `classes`, if those are given."""
        rng = np.random.default_rng([self._seed, 0, step, rank()])
        weights = self._weights if classes is None else self._weights * np.isin(self._class_ids, classes)
        cumulative = np.cumsum(weights / weights.sum())
        return [self._crop(self._kinds(step // KIND_LIFE_STEPS), cumulative, rng) for _ in range(count)]

    def _invent(self, generation: int) -> list[Cutout]:
        rng = np.random.default_rng([self._seed, 1, generation])
        return [invent_kind(self._classes + slot, self._scenes, rng) for slot in range(self._invented)]

    def _crop(self, kinds: list[Cutout], cumulative: np.ndarray, rng: np.random.Generator) -> Crop:
        focus = self._pick(cumulative, rng)
        if rng.random() < 0.25:
            crop = random_crop(self._any_scene(rng), None, self._crop_px, _ZOOMS, rng)
        else:
            crop = random_crop(*focus.place, self._crop_px, _ZOOMS, rng)
        if rng.random() < 0.2:
            donor = self._pick(cumulative, rng)
            if donor.shape.shaped[0] and donor.length_px < self._crop_px / 2:
                paste(crop, cut_out(donor.scene.pixels, donor.shape, rng.uniform(1.5, 4)), _ZOOMS, rng, donor.home)
        for _ in range(rng.integers(1, 4) if kinds and rng.random() < 0.4 else 0):
            paste(crop, pick(kinds, rng), _ZOOMS, rng)
        crop.pixels = degrade(recolour(crop.pixels, rng), rng)
        return crop

    def _any_scene(self, rng: np.random.Generator) -> Scene:
        """Mostly one that the teacher has described."""
        scenes = self._guided if self._guided and rng.random() < 0.8 else self._scenes
        return pick(scenes, rng)

    def _pick(self, cumulative: np.ndarray, rng: np.random.Generator) -> Example:
        return self._examples[int(np.searchsorted(cumulative[:-1], rng.random()))]


def _balanced_weights(scenes: Sequence[Scene], classes: int) -> np.ndarray:
    """How often to centre on each object of one label file: rare classes and sparse scenes get more turns."""
    each = [np.array([example.class_id for example in scene.examples], int) for scene in scenes]
    class_ids = np.concatenate(each)
    weights = np.concatenate([np.bincount(ids)[ids] ** -0.5 for ids in each])
    share = np.bincount(class_ids, minlength=classes) ** 0.25
    return weights * share[class_ids] / np.bincount(class_ids, weights)[class_ids]

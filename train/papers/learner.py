"""Base training of a paper's preset, in N-way K-shot episodes."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hullspot.core.errors import HullspotError
from hullspot.train.data.chips import draw_chips
from hullspot.train.data.episodes import EpisodeSampler
from hullspot.train.data.scenes import Scene, examples_by_class
from hullspot.train.data.targets import make_batch
from hullspot.train.learner import Learner
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.optimising import Stepper
from hullspot.train.papers.encoding import encode_classes
from hullspot.train.papers.losses import Truth
from hullspot.train.papers.objective import episode_loss
from hullspot.train.papers.recipes import recipe_of
from hullspot.train.processes import share_of


class PaperLearner(Learner):
    model: PaperDetector

    def __init__(self, model: PaperDetector, names: tuple[str, ...], ways: int | None, supports: int | None) -> None:
        super().__init__()
        self.model, self._names, self._recipe = model, names, recipe_of(model.design)
        self._ways, self._supports = ways or min(self._recipe.ways, len(names)), supports or self._recipe.supports
        if self._ways > len(names):
            raise HullspotError(f"an episode of {ways} ways needs as many classes, and the labels have {len(names)}.")

    def stepper(self, steps: int) -> Stepper:
        return Stepper([(self.parameters(), self._recipe.rate)], steps, self.device, self._recipe.method)

    def prepare(self, sets: list[list[Scene]], seed: int, cache: Path, fresh: bool) -> None:
        self._examples = examples_by_class([scene for scenes in sets for scene in scenes], len(self._names))
        for name, own in zip(self._names, self._examples, strict=True):
            if len(own) < self._supports:
                raise HullspotError(
                    f"an episode takes {self._supports} supports of each class, and '{name}' has only {len(own)} "
                    "to train on. Label more, or lower --supports."
                )
        self._seed, self._sampler = seed, EpisodeSampler(sets, len(self._names), seed, self._recipe.crop_px, 0)
        if fresh:
            self.model.start_vertices(make_batch(self._sampler.crops(0, self._recipe.batch), self.device).pixels)

    def forward(self, step: int) -> Tensor:
        rng = np.random.default_rng([self._seed, 2, step])
        chosen = np.sort(rng.choice(len(self._names), self._ways, replace=False))
        batch = make_batch(self._sampler.crops(step, share_of(self._recipe.batch), chosen), self.device)
        examples = [self._examples[class_id] for class_id in chosen]
        chips = draw_chips(examples, self._supports, self._recipe.chip_px, rng, self.device)
        class_ids, levels = torch.from_numpy(chosen).to(self.device), self.model.extract(batch.pixels)
        return episode_loss(self.model, levels, self.model.encode(chips, class_ids), Truth.of(batch, class_ids))

    @torch.no_grad()
    def settle_classes(self) -> None:
        for known, new in zip(self.model.known, encode_classes(self.model, self._examples), strict=True):
            known.kernels.copy_(new.kernels)
            known.maps.copy_(new.maps)

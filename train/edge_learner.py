"""Base training of `edge`: every class is found through supports drawn from earlier batches."""

from pathlib import Path

import torch
from torch import Tensor, nn

from hullspot.train.data.episodes import KIND_LIFE_STEPS, EpisodeSampler
from hullspot.train.data.scenes import Scene
from hullspot.train.data.targets import Batch, make_batch
from hullspot.train.guides import GUIDE_CHANNELS, add_guides, add_portraits
from hullspot.train.learner import Learner
from hullspot.train.losses import detection_loss, distillation_loss
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.support import pool_supports
from hullspot.train.optimising import Stepper, settle_norms
from hullspot.train.processes import share_of
from hullspot.train.teacher import Teacher

STEPS = 7500
BATCH, CROP_PX = 10, 256
INVENTED_KINDS = 6
_REMEMBERED = 48
NORM_BATCHES = 150
_SHOTS = (2, 5, 10, 20)
_GUIDE_WEIGHT, _PORTRAIT_WEIGHT = 2.0, 1.5


class EdgeLearner(Learner):
    """Remembered supports cost no second pass through the network."""

    model: EdgeDetector
    supports: Tensor  # [classes, _REMEMBERED, channels]
    seen: Tensor  # [classes]

    def __init__(self, model: EdgeDetector) -> None:
        super().__init__()
        self.model = model
        self._real, channels = model.vectors.shape
        self.to_guide, self.to_portrait = (nn.Linear(channels, GUIDE_CHANNELS) for _ in range(2))
        self.register_buffer("supports", torch.zeros(self._real + INVENTED_KINDS, _REMEMBERED, channels))
        self.register_buffer("seen", torch.zeros(self._real + INVENTED_KINDS, dtype=torch.long))

    def stepper(self, steps: int) -> Stepper:
        self._steps = steps
        fresh = [self.model.neck, self.model.head, self.model.support, self.to_guide, self.to_portrait]
        groups = [(self.model.backbone.parameters(), 6e-4), *((part.parameters(), 3e-3) for part in fresh)]
        return Stepper(groups, steps, self.device)

    def prepare(self, sets: list[list[Scene]], seed: int, cache: Path, fresh: bool) -> None:
        if fresh:
            self.model.backbone.load_imagenet()
        teacher = Teacher(self.device)
        sets = [add_guides(sets[0], teacher, cache), *sets[1:]]
        portraits = add_portraits([scene for scenes in sets for scene in scenes], teacher, cache)
        self._portraits = torch.from_numpy(portraits).to(self.device)
        self._sampler = EpisodeSampler(sets, self._real, seed, CROP_PX, INVENTED_KINDS)

    def forward(self, step: int) -> Tensor:
        batch = make_batch(self._sampler.crops(step, share_of(BATCH)), self.device)
        if step % KIND_LIFE_STEPS == 0:
            self.seen[self._real :] = 0
        features, code = self.model.query(batch.pixels)
        pooled = pool_supports(features.detach(), batch.heat, batch.owners, len(batch.class_ids))
        new = self.seen[batch.class_ids] == 0
        self._remember(pooled[new], batch.class_ids[new])
        vectors = self.model.support(self._prototypes(torch.Generator().manual_seed(step)))
        self._remember(pooled[~new], batch.class_ids[~new])
        logits = self.model.head.class_logits(features, vectors)
        loss = detection_loss(logits.masked_fill((self.seen == 0)[:, None, None], -20), code, batch)
        return loss + self._distillation(features.permute(0, 2, 3, 1), batch)

    def _distillation(self, features: Tensor, batch: Batch) -> Tensor:
        scenes = distillation_loss(self.to_guide(features[batch.guided]), batch.guide.reshape(-1, GUIDE_CHANNELS))
        places = batch.portraits[batch.owners[batch.central]]
        hearts, portraits = features[batch.central][places >= 0], self._portraits[places[places >= 0]]
        objects = distillation_loss(self.to_portrait(hearts), portraits)
        return _GUIDE_WEIGHT * scenes + _PORTRAIT_WEIGHT * objects

    def finish(self) -> None:
        crops = (self._sampler.crops(step, BATCH) for step in range(min(self._steps, NORM_BATCHES)))
        settle_norms(self.model, (make_batch(each, self.device).pixels for each in crops))

    @torch.no_grad()
    def settle_classes(self) -> None:
        self.model.vectors.copy_(self.model.support(self._prototypes(None)[: self._real]))

    def _remember(self, pooled: Tensor, class_ids: Tensor) -> None:
        for class_id in class_ids.unique().tolist():
            few = pooled[class_ids == class_id][:6]
            slots = (self.seen[class_id] + torch.arange(len(few), device=few.device)) % _REMEMBERED
            self.supports[class_id, slots] = few
            self.seen[class_id] += len(few)

    def _prototypes(self, generator: torch.Generator | None) -> Tensor:
        """Each class's mean over a few random supports or, without a generator, over all."""
        means = []
        for supports, seen in zip(self.supports, self.seen.clamp(1, _REMEMBERED).tolist(), strict=True):
            if generator is None:
                means.append(supports[:seen].mean(0))
            else:
                shots = _SHOTS[int(torch.randint(len(_SHOTS), (), generator=generator))]
                means.append(supports[torch.randperm(seen, generator=generator)[:shots]].mean(0))
        return torch.stack(means)

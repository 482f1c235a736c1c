"""Base training of `edge`: every class is found through supports drawn from earlier batches."""

from pathlib import Path

import torch
from torch import Tensor, nn

from hullspot.core.sampling import spread_out
from hullspot.train.data.episodes import KIND_LIFE_STEPS, EpisodeSampler
from hullspot.train.data.scenes import Scene
from hullspot.train.data.targets import make_batch
from hullspot.train.guides import GUIDE_CHANNELS, add_guides
from hullspot.train.learner import Learner
from hullspot.train.losses import detection_loss, distillation_loss
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.support import pool_supports
from hullspot.train.optimising import Stepper
from hullspot.train.processes import share_of

STEPS = 7500
_BATCH, _CROP_PX = 12, 224
_INVENTED_KINDS = 6
_GUIDED_SCENES = 500
_REMEMBERED = 48
_SHOTS = (2, 5, 10, 20)
_DISTILLATION_WEIGHT = 2.0


class EdgeLearner(Learner):
    """Remembered supports cost no second pass through the network."""

    model: EdgeDetector
    supports: Tensor  # [classes, _REMEMBERED, channels]
    seen: Tensor  # [classes]

    def __init__(self, model: EdgeDetector) -> None:
        super().__init__()
        self.model = model
        self._real, channels = model.vectors.shape
        self.to_guide = nn.Linear(channels, GUIDE_CHANNELS)
        self.register_buffer("supports", torch.zeros(self._real + _INVENTED_KINDS, _REMEMBERED, channels))
        self.register_buffer("seen", torch.zeros(self._real + _INVENTED_KINDS, dtype=torch.long))

    def stepper(self, steps: int) -> Stepper:
        fresh = [self.model.neck, self.model.head, self.model.support, self.to_guide]
        groups = [(self.model.backbone.parameters(), 8e-4), *((part.parameters(), 3e-3) for part in fresh)]
        return Stepper(groups, steps, self.device)

    def prepare(self, sets: list[list[Scene]], seed: int, cache: Path, fresh: bool) -> None:
        if fresh:
            self.model.backbone.load_imagenet()
        # The teacher is slow, so it describes only some scenes of the first file.
        first, chosen = list(sets[0]), spread_out(range(len(sets[0])), _GUIDED_SCENES)
        for index, scene in zip(chosen, add_guides([first[i] for i in chosen], cache, self.device), strict=True):
            first[index] = scene
        self._sampler = EpisodeSampler([first, *sets[1:]], self._real, seed, _CROP_PX, _INVENTED_KINDS)

    def forward(self, step: int) -> Tensor:
        batch = make_batch(self._sampler.crops(step, share_of(_BATCH)), self.device)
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
        if len(batch.guide):
            projected = self.to_guide(features.permute(0, 2, 3, 1)[batch.guided])
            loss = loss + _DISTILLATION_WEIGHT * distillation_loss(projected, batch.guide)
        return loss

    @torch.no_grad()
    def settle_classes(self) -> None:
        self.model.vectors.copy_(self.model.support(self._prototypes(None)[: self._real]))

    def _remember(self, pooled: Tensor, class_ids: Tensor) -> None:
        for class_id in class_ids.unique().tolist():
            few = pooled[class_ids == class_id][:6]
            self.supports[class_id, (self.seen[class_id] + torch.arange(len(few), device=few.device)) % _REMEMBERED] = (
                few
            )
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

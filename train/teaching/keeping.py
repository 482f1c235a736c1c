"""Keeping the earlier classes as they were, while the network is tuned for new ones."""

import copy

import torch
from torch import Tensor

from hullspot.train.data.targets import Batch
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.neck import STRIDE

_SCORE_WEIGHT, _BOX_WEIGHT = 1.0, 0.5


class Elder:
    """The model as it was, whose scores and boxes for the held classes the tuned one is drawn back to."""

    def __init__(self, model: EdgeDetector, held: list[int]) -> None:
        self._model = copy.deepcopy(model).eval()
        self._held = torch.tensor(held, device=model.vectors.device)

    def loss(self, logits: Tensor, code: Tensor, batch: Batch) -> Tensor:
        """Labels overrule the elder: it is heard on a class's own examples, and where nothing is known."""
        with torch.no_grad():
            features, old_code = self._model.query(batch.pixels)
            old = self._model.head.class_logits(features, self._model.vectors[self._held]).float()
            classes = torch.full_like(batch.owners, -1)
            classes[batch.heat > 0] = batch.class_ids[batch.owners[batch.heat > 0]]
            heard = ~batch.known[:, None] | (classes[:, None] == self._held[:, None, None])
        new = logits[:, self._held].float()
        weights = torch.maximum(old, new.detach()).sigmoid().square() * heard
        scores = (weights * (new - old).square()).sum() / weights.sum().clamp(min=len(new))
        miss = (code - old_code).abs()
        weights = (old.sigmoid().square() * heard).amax(1)
        boxes = (weights * (miss[:, :2].sum(1) / STRIDE / 2 + miss[:, 2:7].sum(1))).sum()
        return _SCORE_WEIGHT * scores + _BOX_WEIGHT * boxes / weights.sum().clamp(min=len(new))

"""Fitting the head to the shots, on the frozen features. This is all that `--quick` learns."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hullspot.train.data.targets import Batch, make_batch
from hullspot.train.losses import quality_focal
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.head import OrientedHead
from hullspot.train.model.neck import STRIDE
from hullspot.train.teaching.sampler import CROWD, TeachingSampler

_BATCHES = 28
_ROBUST_ROUNDS, _USUAL_MISS = 5, 0.25
_CORRECTION_WEIGHT = 16.0  # of a cell in a box labelled `background`
_CLASS_PULL, _HELD_PULL, _BOX_PULL = 2e-2, 1.0, 0.02  # towards the weights that the fit starts from
Cells = tuple[Tensor, Tensor, Tensor]  # the features, the targets and the weight of each


class _Lbfgs(torch.optim.LBFGS):
    """PyTorch's `add_param_group` and `zero_grad` import its compiler, for which `--quick` has no time or use."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)


def fit_head(model: EdgeDetector, sampler: TeachingSampler, held: list[int], final: bool) -> None:
    """The `held` classes keep their boxes, and their vectors move little. A `final` fit has no tuning to mend it."""
    class_cells, box_cells = [], []
    with torch.no_grad():
        for _ in range(_BATCHES):
            batch = make_batch(sampler.crops(), model.vectors.device)
            for_classes, for_boxes = model.eval().features(batch.pixels)
            class_cells.append(_class_cells(for_classes, batch, len(model.vectors)))
            box_cells.append(_box_cells(for_boxes, batch, model.head, held))
        for crops in sampler.correction_crops():
            batch = make_batch(crops, model.vectors.device)
            features = model.features(batch.pixels)[0].permute(0, 2, 3, 1)[batch.known & (batch.heat == 0)]
            weights = torch.full_like(features[:, 0], _CORRECTION_WEIGHT)
            class_cells.append((features, features.new_zeros(len(features), len(model.vectors)), weights))
        _fit_boxes(model.head, _ROBUST_ROUNDS if final else 1, *_joined(box_cells))
    _fit_vectors(model, held, *_joined(class_cells))


def _joined(parts: Sequence[Cells]) -> list[Tensor]:
    return [torch.cat(each) for each in zip(*parts, strict=True)]


def _class_cells(features: Tensor, batch: Batch, classes: int) -> Cells:
    """One background cell in four stands for them all."""
    features, inside, sampled = features.permute(0, 2, 3, 1), batch.heat > 0, torch.zeros_like(batch.known)
    sampled[:, ::2, ::2] = True
    outside, heat = features[batch.known & sampled & ~inside], batch.heat[inside]
    targets = 0.9 * heat[:, None] * functional.one_hot(batch.class_ids[batch.owners[inside]], classes)
    weights = torch.cat([torch.ones_like(heat), torch.full_like(outside[:, 0], 4)])
    return torch.cat([features[inside], outside]), functional.pad(targets, (0, 0, 0, len(outside))), weights


def _box_cells(features: Tensor, batch: Batch, head: OrientedHead, held: list[int]) -> Cells:
    """The targets are the corrections that the head's raw outputs need. Each object weighs one, and so does a crowd."""
    central = batch.central
    owners, heat = batch.owners[central], batch.heat[central]
    errors = batch.code[owners] - head.box_code(features).permute(0, 2, 3, 1)[central]
    errors[:, :2] /= STRIDE
    errors[torch.isin(batch.class_ids[owners], owners.new_tensor(held))] = 0
    weights = heat / heat.new_zeros(len(batch.code)).index_add(0, owners, heat)[owners]
    counts = batch.images.bincount()[batch.images[owners]]
    weights /= torch.where(counts > CROWD, counts, 1)
    return features.permute(0, 2, 3, 1)[central], errors, weights


def _fit_boxes(head: OrientedHead, rounds: int, features: Tensor, errors: Tensor, weights: Tensor) -> None:
    """Ridge regression: it teaches how far these classes reach, such as to an aeroplane's wing tips.

    Each further round gives less weight to the cells that miss their object altogether, which would spoil every box.
    """
    features = functional.pad(features, (0, 1), value=1)
    pull, trusted = _BOX_PULL * torch.eye(features.shape[1], device=features.device), weights
    for _ in range(rounds):
        weighted = features.T * trusted / trusted.sum().clamp(min=1)
        change = torch.linalg.solve(weighted @ features + pull, weighted @ errors)
        trusted = weights / (1 + (errors - features @ change)[:, :5].square().mean(1) / _USUAL_MISS**2)
    assert head.boxes.bias is not None
    head.boxes.weight += change[:-1].T[..., None, None]
    head.boxes.bias += change[-1]


def _fit_vectors(model: EdgeDetector, held: list[int], features: Tensor, targets: Tensor, weights: Tensor) -> None:
    """Move the reweighting vectors to where they best tell the classes from each other and from background."""
    weights = weights / targets.sum().clamp(min=1)
    start, prior = (model.vectors * model.head.presence).detach(), model.head.prior.detach()
    # The fit runs in whitened coordinates, where it needs few iterations.
    moments = features.T @ features / len(features)
    ridge = (0.05 * moments.diagonal().mean() + 1e-6) * torch.eye(len(moments), device=moments.device)
    whitening = torch.linalg.inv(torch.linalg.cholesky(moments + ridge))
    fixed, features = features @ start.T + prior, features @ whitening.T
    change = torch.zeros_like(start, requires_grad=True)
    pulls = torch.full_like(start[:, :1], _CLASS_PULL)
    pulls[held] = _HELD_PULL
    optimiser = _Lbfgs([change], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        change.grad = None
        value = quality_focal(fixed + features @ change.T, targets).sum(1) @ weights
        value = value + (pulls * change.square()).sum()
        value.backward()
        return value

    optimiser.step(loss)
    model.know((start + change @ whitening) / model.head.presence)

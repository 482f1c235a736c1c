"""Narrowing a trained `edge` model: its backbone is pruned, and then learns to give the features that it gave."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from hullspot.core.progress import with_progress
from hullspot.train.data.episodes import EpisodeSampler
from hullspot.train.data.scenes import Scene
from hullspot.train.edge_learner import BATCH, CROP_PX, INVENTED_KINDS, NORM_BATCHES
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.mobilenet import InvertedBlock
from hullspot.train.optimising import Stepper, best_device, move_to_best_device, settle_norms

STEPS, _RATE, _SEED = 2500, 5e-4, 2
_PRUNING_BATCHES, _CELLS_OF_A_BATCH = 24, 5000
# For the backbone's three levels, and the features for classes and boxes: the weight, and whether it is at stride 8.
_MAPS = ((0.5, True), (0.5, False), (0.25, False), (2.0, True), (1.0, True))
_OBJECT_WEIGHT = 10  # of a cell with a score of 1, on top of every cell's 1
_RIDGE = 1e-6


def narrowed(wide: EdgeDetector, sets: list[list[Scene]], steps: int = STEPS) -> EdgeDetector:
    """It learns from the crops of base training, without their labels. The wide model's batch norms are spent."""
    sampler, device = EpisodeSampler(sets, len(wide.vectors), _SEED, CROP_PX, INVENTED_KINDS), best_device()

    def batches(count: int) -> Iterator[Tensor]:
        for step in range(count):
            yield torch.from_numpy(np.stack([crop.pixels for crop in sampler.crops(step, BATCH)])).to(device)

    narrow = pruned(wide.to(device), batches(min(steps, _PRUNING_BATCHES)))
    for model in (wide, narrow):
        # Teaching uses each batch's statistics, so that is how the two must agree.
        move_to_best_device(model.train())
    stepper = Stepper([(narrow.backbone.parameters(), _RATE), (narrow.neck.parameters(), _RATE)], steps, device)
    for step, pixels in enumerate(with_progress(batches(steps), "narrowing", steps)):
        with stepper.autocast():
            loss = _imitation_loss(narrow, wide, pixels)
        stepper.step(loss, step)
    settle_norms(narrow, batches(min(steps, NORM_BATCHES)))
    return narrow.eval()


@torch.no_grad()
def pruned(wide: EdgeDetector, batches: Iterable[Tensor]) -> EdgeDetector:
    """The layer that read the dropped channels reads their least-squares estimates from the kept ones instead."""
    narrow = EdgeDetector(replace(wide.design, narrow=True), len(wide.vectors))
    weights, makers_of = wide.state_dict(), _makers_by_reader(wide)
    for reader, (mean, covariance) in _input_statistics(wide, makers_of, batches).items():
        kernel = weights[f"{reader}.conv.weight"].double()
        gains = weights[f"{reader}.norm.weight"] / weights[f"{reader}.norm.running_var"].sqrt()
        readings = (kernel * gains[:, None, None, None]).permute(0, 2, 3, 1).flatten(0, 2)
        kept = _most_telling(covariance, readings, narrow.get_parameter(f"{reader}.conv.weight").shape[1])
        merged = torch.einsum("oihw,ki->okhw", kernel, torch.linalg.solve(covariance[kept][:, kept], covariance[kept]))
        offset = kernel.sum((2, 3)) @ mean - merged.sum((2, 3)) @ mean[kept]
        weights[f"{reader}.conv.weight"] = merged
        weights[f"{reader}.norm.running_mean"] = weights[f"{reader}.norm.running_mean"] - offset
        weights |= {name: one[kept] for name, one in weights.items() if name.startswith(makers_of[reader]) and one.ndim}
    narrow.load_state_dict(weights)
    return narrow.eval()


def _makers_by_reader(model: EdgeDetector) -> dict[str, tuple[str, ...]]:
    """Each unit whose input is pruned, and the prefixes of the weights that make that input."""
    blocks = [name for name, module in model.named_modules() if isinstance(module, InvertedBlock)]
    inner = {f"{block}.pw_proj": (f"{block}.pw_exp.", f"{block}.dw_mid.") for block in blocks}
    return {"backbone.blocks.0.0": ("backbone.stem.",), **inner}


def _input_statistics(
    model: EdgeDetector, units: Iterable[str], batches: Iterable[Tensor]
) -> dict[str, tuple[Tensor, Tensor]]:
    """The mean [channels] and covariance [channels, channels] of what each unit reads."""
    samples: dict[str, list[Tensor]] = {unit: [] for unit in units}

    def sample(unit: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        cells = inputs[0].permute(0, 2, 3, 1).flatten(0, 2)
        step = len(cells) // _CELLS_OF_A_BATCH | 1  # An odd step meets every column.
        samples[unit].append(cells[::step].clone())

    hooks = [model.get_submodule(unit).register_forward_pre_hook(partial(sample, unit)) for unit in samples]
    for pixels in batches:
        model.features(pixels)
    for hook in hooks:
        hook.remove()
    statistics = {}
    for unit, parts in samples.items():
        cells = torch.cat(parts).double()
        covariance = cells.T.cov()
        covariance.diagonal().add_(_RIDGE * covariance.diag().mean())
        statistics[unit] = cells.mean(0), covariance
    return statistics


def _most_telling(covariance: Tensor, readings: Tensor, count: int) -> list[int]:
    """Channels chosen one by one, each for how much it explains of the `readings` [N, channels] that is still left."""
    left, kept = covariance, list[int]()
    for _ in range(count):
        explained = (readings @ left).square().sum(0) / left.diag()
        explained[kept] = -1
        kept.append(best := int(explained.argmax()))
        left = left - left[:, best, None] * left[best] / left[best, best]
    return sorted(kept)


def _imitation_loss(narrow: EdgeDetector, wide: EdgeDetector, pixels: Tensor) -> Tensor:
    """The squared error of each map, as a share of its variance. At stride 8, cells with objects count more."""
    with torch.no_grad():
        targets = _maps(wide, pixels)
        emphasis = 1 + _OBJECT_WEIGHT * wide.head.class_logits(targets[-2], wide.vectors).float().sigmoid().amax(1)
    losses = []
    for said, target, (weight, fine) in zip(_maps(narrow, pixels), targets, _MAPS, strict=True):
        errors = (said - target).square().mean(1) / target.var((0, 2, 3)).mean()
        losses.append(weight * (errors * emphasis / emphasis.mean() if fine else errors).mean())
    return torch.stack(losses).sum()


def _maps(model: EdgeDetector, pixels: Tensor) -> list[Tensor]:
    levels = model.levels(pixels)
    return [each.float() for each in (*levels, *model.neck(levels))]

"""Teaching a paper's preset: few-shot tuning in episodes, or fitting only the supports that it keeps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hullspot.core.progress import with_progress
from hullspot.train.data.chips import draw_chips
from hullspot.train.data.scenes import Example, examples_by_class
from hullspot.train.data.targets import make_batch
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.scale_head import Supports
from hullspot.train.optimising import Method, Stepper, best_device, move_to_best_device
from hullspot.train.papers.encoding import encode_classes
from hullspot.train.papers.losses import Truth
from hullspot.train.papers.objective import episode_loss
from hullspot.train.papers.recipes import recipe_of
from hullspot.train.teaching.lesson import Lesson
from hullspot.train.teaching.sampler import TeachingSampler
from hullspot.train.teaching.syllabus import Syllabus

_QUICK_STEPS, _ADDING_STEPS = 40, 200
_FITTING_RATE = 0.05  # of a support's typical value


def teach_paper(
    model: PaperDetector, lesson: Lesson, syllabus: Syllabus, quick: bool, steps: int | None, rng: np.random.Generator
) -> None:
    """The network stays as it is if `quick`, or if the base has classes that must not change."""
    move_to_best_device(model)
    examples, sampler = examples_by_class(lesson.scenes, len(lesson.info.classes)), TeachingSampler(lesson, rng)
    model.know([_with_room(level, syllabus.earlier, len(examples)) for level in model.known])
    if not (quick or syllabus.held):
        _tune(model, examples, sampler, steps, rng)
        model.know(encode_classes(model, examples))
        return
    held = torch.isin(torch.arange(len(examples)), torch.tensor(syllabus.held)).to(best_device())
    model.know(_merged(held, model.known, encode_classes(model, examples)))
    # With corrections alone, there is nothing else that could learn them.
    _fit_supports(model, held & ~held.all(), sampler, steps or (_QUICK_STEPS if quick else _ADDING_STEPS))


def _tune(
    model: PaperDetector,
    examples: Sequence[Sequence[Example]],
    sampler: TeachingSampler,
    steps: int | None,
    rng: np.random.Generator,
) -> None:
    recipe, device, shots = recipe_of(model.design), best_device(), min(map(len, examples))
    steps = steps or round(np.interp(shots, (3, 5, 10), recipe.tuning_steps))
    sampler.side_px = max(sampler.side_px, recipe.crop_px)
    sampler.batch = max(2, recipe.batch * recipe.crop_px**2 // sampler.side_px**2)
    model.train().backbone.train(not recipe.freeze_backbone).requires_grad_(not recipe.freeze_backbone)
    free = [weights for weights in model.parameters() if weights.requires_grad]
    stepper = Stepper([(free, recipe.tuning_rate)], steps, device, recipe.method)
    for step in with_progress(range(steps), "tuning"):
        chosen = np.sort(rng.choice(len(examples), min(recipe.ways, len(examples)), replace=False))
        chips = draw_chips([examples[one] for one in chosen], min(recipe.supports, shots), recipe.chip_px, rng, device)
        batch, class_ids = make_batch(sampler.crops(), device), torch.from_numpy(chosen).to(device)
        with stepper.autocast():
            levels = model.extract(batch.pixels)
            loss = episode_loss(model, levels, model.encode(chips, class_ids), Truth.of(batch, class_ids))
        stepper.step(loss, step)


def _fit_supports(model: PaperDetector, held: Tensor, sampler: TeachingSampler, steps: int) -> None:
    model.eval().requires_grad_(False)
    start = [Supports(level.kernels.clone(), level.maps.clone()) for level in model.known]
    free = [values.requires_grad_() for values in (*model.kernels, *model.maps) if values.numel()]
    rates = [([values], _FITTING_RATE * values.abs().mean().item()) for values in free]
    stepper = Stepper(rates, steps, held.device, Method(muon=False, halved_late=True))
    class_ids = torch.arange(len(held), device=held.device)
    for step in with_progress(range(steps), "fitting"):
        batch = make_batch(sampler.crops(), held.device)
        with stepper.autocast():
            supports = _merged(held, start, model.known)
            loss = episode_loss(model, model.extract(batch.pixels), supports, Truth.of(batch, class_ids))
        stepper.step(loss, step)
    model.know(_merged(held, start, model.known))


def _with_room(known: Supports, earlier: int, classes: int) -> Supports:
    """The supports of the earlier classes, and a typical one for each new class."""
    return Supports(*(
        torch.cat([values[:earlier], values.mean(0).expand(classes - earlier, -1, -1, -1)])
        for values in (known.kernels, known.maps)
    ))  # fmt: skip


def _merged(held: Tensor, old: Sequence[Supports], new: Sequence[Supports]) -> list[Supports]:
    held = held[:, None, None, None]
    return [
        Supports(torch.where(held, was.kernels, now.kernels), torch.where(held, was.maps, now.maps))
        for was, now in zip(old, new, strict=True)
    ]

"""Tuning the whole `edge` network, between rounds of mining."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hullspot.core.progress import with_progress
from hullspot.train.data.targets import make_batch
from hullspot.train.losses import detection_loss
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.optimising import Stepper, settle_norms
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.keeping import Elder
from hullspot.train.teaching.lesson import Lesson
from hullspot.train.teaching.mining import mine, prospect
from hullspot.train.teaching.sampler import TeachingSampler
from hullspot.train.teaching.survey import encode_shots, survey

STEPS = 400
_MINING_AT = (0.15, 0.4, 0.65)  # shares of the steps
_FAMILIAR, _KEPT = (0.12, 0.35), 0.4
_NORM_BATCHES = 24
_BACKBONE_RATE, _RATE, _CLASS_RATE = 6e-4, 2e-3, 3e-3


def share_to_keep(base: EdgeDetector, prototypes: Tensor) -> float:
    """How far the tuned weights go back towards the base's (Wortsman et al., 2022).

    If it already takes every class for one of its own, it knows ground and looks that the shots do not show, and
    tuning would wear that away. A class that is new to it needs all of the tuning.
    """
    return float(np.interp(base.scores_of(prototypes).amax(1).min().item(), _FAMILIAR, (0, _KEPT)))


def tune(
    model: EdgeDetector,
    lesson: Lesson,
    judge: Judge,
    elder: Elder | None,
    steps: int,
    kept: float,
    rng: np.random.Generator,
) -> Lesson:
    """Returns the lesson with what was last mined."""
    device, head, start = model.vectors.device, model.head, copy.deepcopy(model.state_dict())
    # The vectors are tuned as their product with the shared reader, some of whose weights are nearly zero.
    presence = head.presence.detach()
    kernels = torch.nn.Parameter(model.vectors.detach() * presence)
    rest = [*model.neck.parameters(), *head.boxes.parameters(), head.prior]
    stepper = Stepper(
        [(model.backbone.parameters(), _BACKBONE_RATE), (rest, _RATE), ([kernels], _CLASS_RATE)], steps, device
    )
    mined, sampler, mining_steps = lesson, TeachingSampler(lesson, rng), {round(share * steps) for share in _MINING_AT}
    for step in with_progress(range(steps), "tuning"):
        if step in mining_steps:
            model.know(kernels / presence)
            lesson = _enriched(model, lesson, judge, rng) if lesson.unlabelled else lesson
            mined, confusers = mine(model, lesson, judge, rng)
            sampler = TeachingSampler(mined, rng, confusers)
        batch = make_batch(sampler.crops(), device)
        with stepper.autocast():
            features, code = model.train().query(batch.pixels)
            logits = head.class_logits(features, kernels / presence)
            loss = detection_loss(logits, code, batch) + (elder.loss(logits, code, batch) if elder else 0)
        stepper.step(loss, step)
    model.know(kernels / presence)
    for name, weights in model.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(start[name], kept)
    settle_norms(model, (make_batch(sampler.crops(), device).pixels for _ in range(_NORM_BATCHES)))
    return mined


def _enriched(model: EdgeDetector, lesson: Lesson, judge: Judge, rng: np.random.Generator) -> Lesson:
    """The unlabelled scenes that seem to hold an example join those that are mined."""
    lesson, rich = prospect(model, lesson, judge, rng)
    rich = survey(model, replace(lesson, scenes=rich), encode_shots(model, lesson, rng)).scenes
    return replace(lesson, scenes=lesson.scenes + rich)

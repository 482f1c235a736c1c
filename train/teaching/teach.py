"""Teaching: quick fitting, and then tuning the whole network in rounds of mining."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from hullspot.core.progress import with_progress
from hullspot.core.sampling import exactly, pick
from hullspot.labels.labels import LabelledImage, Labels
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.classes import describe_classes, scale_of
from hullspot.train.data.crops import random_crop
from hullspot.train.data.targets import make_batch
from hullspot.train.losses import detection_loss
from hullspot.train.model.detector import FewShotDetector
from hullspot.train.optimising import Stepper, best_device, check_run
from hullspot.train.teacher import Teacher
from hullspot.train.teaching.fitting import fit_head
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.lesson import Lesson, all_examples, read_lesson
from hullspot.train.teaching.mining import mine
from hullspot.train.teaching.sampler import TeachingSampler
from hullspot.train.teaching.shapes import with_shapes
from hullspot.train.teaching.survey import encode_shots, survey

_MINING_AT = (0.15, 0.4, 0.65)  # shares of the steps
_BACKBONE_RATE, _RATE, _CLASS_RATE = 4e-4, 1e-3, 3e-3
_SHOT_TILES, _OTHER_TILES, _TILE_PX = 24, 8, 224


@dataclass(frozen=True)
class TeachSettings:
    quick: bool = False
    exhaustive: bool = False
    seed: int = 0
    steps: int = 600

    def __post_init__(self) -> None:
        check_run(self.steps, self.seed)

    @property
    def most_backgrounds(self) -> int:
        return 48 if self.quick else 256


def teach_model(
    base: Checkpoint, labels: Labels, backgrounds: Sequence[LabelledImage], settings: TeachSettings
) -> tuple[Checkpoint, np.ndarray]:
    """Make the base's model into one of the labelled classes. Also returns tiles of the imagery, for calibration."""
    rng, device = np.random.default_rng(settings.seed), best_device()
    info = replace(base.info, scale=scale_of(labels), classes=describe_classes([labels]))
    lesson = read_lesson(labels, backgrounds, info, settings.exhaustive, settings.most_backgrounds)
    teacher = None if settings.quick else Teacher(device, "Or teach with --quick, which needs no teacher.")
    model = base.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    lesson = replace(lesson, scenes=with_shapes(model, lesson.scenes))
    prototypes = encode_shots(model, lesson, rng)
    model.know(model.support(prototypes))
    lesson = survey(model, lesson, prototypes)
    fit_head(model, TeachingSampler(lesson, rng))
    if teacher:
        _tune(model, lesson, Judge(teacher, lesson, rng), settings.steps, rng)
    return Checkpoint(model.eval(), info), _calibration_tiles(lesson, rng)


def _calibration_tiles(lesson: Lesson, rng: np.random.Generator) -> np.ndarray:
    """Unaltered pixels: mostly round the shots, where the activations that matter are, and some from anywhere."""
    examples, scenes = all_examples(lesson.scenes), [*lesson.scenes, *lesson.backgrounds]
    places = [(scene, scene.objects.xyxy[index]) for scene, index in exactly(examples, _SHOT_TILES)]
    places += [(pick(scenes, rng), None) for _ in range(_OTHER_TILES)]
    return np.stack([random_crop(scene, focus, _TILE_PX, (0.7, 1.4), rng).pixels for scene, focus in places])


def _tune(model: FewShotDetector, lesson: Lesson, judge: Judge, steps: int, rng: np.random.Generator) -> None:
    device, head = model.vectors.device, model.head
    # The vectors are tuned as their product with the shared reader, some of whose weights are nearly zero.
    presence = head.presence.detach()
    kernels = torch.nn.Parameter(model.vectors.detach() * presence)
    rest = [*model.neck.parameters(), *head.boxes.parameters(), head.prior]
    stepper = Stepper(
        [(model.backbone.parameters(), _BACKBONE_RATE), (rest, _RATE), ([kernels], _CLASS_RATE)], steps, device
    )
    sampler, mining_steps = TeachingSampler(lesson, rng), {round(share * steps) for share in _MINING_AT}
    for step in with_progress(range(steps), "tuning"):
        if step in mining_steps:
            model.know(kernels / presence)
            mined, confusers = mine(model, lesson, judge, rng)
            sampler = TeachingSampler(mined, rng, confusers)
        batch = make_batch(sampler.crops(), device)
        with stepper.autocast():
            features, code = model.train().query(batch.pixels)
            loss = detection_loss(head.class_logits(features, kernels / presence), code, batch)
        stepper.step(loss, step)
    model.know(kernels / presence)

"""Teaching: quick fitting, and then tuning the whole network in rounds of mining."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from hullspot.core.progress import with_progress
from hullspot.core.sampling import exactly, pick
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.train.data.crops import random_crop
from hullspot.train.data.targets import make_batch
from hullspot.train.losses import detection_loss
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.optimising import Stepper, best_device, check_run
from hullspot.train.teacher import Teacher
from hullspot.train.teaching.episodes import teach_paper
from hullspot.train.teaching.fitting import fit_head
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.keeping import Elder
from hullspot.train.teaching.lesson import Lesson, all_examples, read_lesson, sparing
from hullspot.train.teaching.mining import mine
from hullspot.train.teaching.sampler import TeachingSampler
from hullspot.train.teaching.shapes import with_shapes
from hullspot.train.teaching.survey import encode_shots, survey
from hullspot.train.teaching.syllabus import Syllabus
from hullspot.train.torch_backend import TorchBackend

_STEPS = 600
_MINING_AT = (0.15, 0.4, 0.65)  # shares of the steps
_BACKBONE_RATE, _RATE, _CLASS_RATE = 4e-4, 1e-3, 3e-3
_SHOT_TILES, _OTHER_TILES, _TILE_PX = 24, 8, 224
_SPARED_SCORE = 0.15


@dataclass(frozen=True)
class TeachSettings:
    quick: bool = False
    exhaustive: bool = False
    seed: int = 0
    steps: int | None = None  # in place of the preset's

    def __post_init__(self) -> None:
        check_run(_STEPS if self.steps is None else self.steps, self.seed)

    @property
    def most_backgrounds(self) -> int:
        return 48 if self.quick else 256


def teach_model(base: Checkpoint, syllabus: Syllabus, settings: TeachSettings) -> tuple[Checkpoint, np.ndarray]:
    """Make the base's model into one of the syllabus's classes. Also returns tiles of the imagery, for calibration."""
    rng = np.random.default_rng(settings.seed)
    lesson = read_lesson(syllabus, settings.exhaustive, settings.most_backgrounds)
    if syllabus.held:
        detect = Pipeline(TorchBackend(base.model), base.info, DetectSettings(_SPARED_SCORE, scale=1.0))
        lesson = sparing(lesson, detect, syllabus.held)
    if isinstance(base.model, PaperDetector):
        lesson = _surveyed_by_starter(lesson, rng)
        teach_paper(base.model, lesson, syllabus, settings.quick, settings.steps, rng)
    else:
        lesson = _teach_edge(base.model, lesson, syllabus, settings, rng)
    return Checkpoint(base.model.eval(), syllabus.info), _calibration_tiles(lesson, rng)


def _surveyed_by_starter(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """Only `edge` can tell how a shot lies in its box, and what in its image is surely background."""
    starter = Checkpoint.load(STARTER).model.to(best_device())
    assert isinstance(starter, EdgeDetector)
    lesson = replace(lesson, scenes=with_shapes(starter, lesson.scenes))
    return survey(starter, lesson, encode_shots(starter, lesson, rng))


def _teach_edge(
    model: EdgeDetector, lesson: Lesson, syllabus: Syllabus, settings: TeachSettings, rng: np.random.Generator
) -> Lesson:
    device = best_device()
    teacher = None if settings.quick else Teacher(device, "Or teach with --quick, which needs no teacher.")
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    elder = Elder(model, syllabus.held) if teacher and syllabus.held else None
    lesson = replace(lesson, scenes=with_shapes(model, lesson.scenes))
    prototypes = encode_shots(model, lesson, rng)
    model.know(torch.cat([model.vectors[: syllabus.earlier], model.support(prototypes[syllabus.earlier :])]))
    lesson = survey(model, lesson, prototypes)
    fit_head(model, TeachingSampler(lesson, rng), syllabus.held if syllabus.labels.classes else [])
    if teacher:
        _tune(model, lesson, Judge(teacher, lesson, rng), elder, settings.steps or _STEPS, rng)
    return lesson


def _calibration_tiles(lesson: Lesson, rng: np.random.Generator) -> np.ndarray:
    """Unaltered pixels: mostly round the shots, where the activations that matter are, and some from anywhere."""
    examples, scenes = all_examples(lesson.scenes), [*lesson.scenes, *lesson.backgrounds]
    places = [(scene, scene.objects.xyxy[index]) for scene, index in exactly(examples, _SHOT_TILES)]
    places += [(pick(scenes, rng), None) for _ in range(_OTHER_TILES)]
    return np.stack([random_crop(scene, focus, _TILE_PX, (0.7, 1.4), rng).pixels for scene, focus in places])


def _tune(
    model: EdgeDetector, lesson: Lesson, judge: Judge, elder: Elder | None, steps: int, rng: np.random.Generator
) -> None:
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
            logits = head.class_logits(features, kernels / presence)
            loss = detection_loss(logits, code, batch) + (elder.loss(logits, code, batch) if elder else 0)
        stepper.step(loss, step)
    model.know(kernels / presence)

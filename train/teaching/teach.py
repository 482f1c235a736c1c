"""Teaching: quick fitting, then tuning the whole network, and for `--precise` a second graph."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ModelInfo
from hullspot.core.sampling import exactly, pick
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.train.data.crops import random_crop
from hullspot.train.data.scenes import all_examples
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.optimising import best_device, check_run, move_to_best_device
from hullspot.train.teacher import Teacher
from hullspot.train.teaching import tuning
from hullspot.train.teaching.fitting import fit_head
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.keeping import Elder
from hullspot.train.teaching.lesson import Lesson, read_lesson, sparing
from hullspot.train.teaching.papers import teach_paper
from hullspot.train.teaching.sampler import TeachingSampler
from hullspot.train.teaching.shapes import with_shapes
from hullspot.train.teaching.survey import encode_shots, survey
from hullspot.train.teaching.syllabus import Syllabus
from hullspot.train.teaching.verifier import Verifier, fit_verifier
from hullspot.train.torch_backend import TorchBackend

_SHOT_TILES, _OTHER_TILES, _TILE_PX = 24, 8, 224
_SPARED_SCORE = 0.15
_HIGHEST_THRESHOLD, _LEAST_SHARE = 0.5, 0.4


@dataclass(frozen=True)
class TeachSettings:
    quick: bool = False
    exhaustive: bool = False
    seed: int = 0
    steps: int | None = None  # in place of the preset's
    precise: bool = False

    def __post_init__(self) -> None:
        check_run(tuning.STEPS if self.steps is None else self.steps, self.seed)
        if self.quick and self.precise:
            raise HullspotError("--quick and --precise exclude each other. Give one of them.")

    @property
    def most_backgrounds(self) -> int:
        return 48 if self.quick else 256


@dataclass(frozen=True, eq=False)
class Learnt:
    checkpoint: Checkpoint
    tiles: np.ndarray  # of the imagery, for calibration
    verifier: Verifier | None = None


def teach_model(base: Checkpoint, syllabus: Syllabus, settings: TeachSettings) -> Learnt:
    """Make the base's model into one of the syllabus's classes."""
    model, rng = base.model, np.random.default_rng(settings.seed)
    if syllabus.unlabelled and settings.quick:
        raise HullspotError("--unlabelled needs the teacher and tuning, which --quick leaves out. Give one of them.")
    if isinstance(model, PaperDetector) and (settings.precise or syllabus.unlabelled):
        raise HullspotError(
            f"--precise and --unlabelled are for the 'edge' preset, and the base is '{base.info.arch}'."
        )
    needs_teacher = isinstance(model, EdgeDetector) and not settings.quick
    teacher = Teacher(best_device(), "Or teach with --quick, which needs no teacher.") if needs_teacher else None
    lesson = read_lesson(syllabus, settings.exhaustive, settings.most_backgrounds)
    if syllabus.held:
        detect = Pipeline(TorchBackend(model), base.info, DetectSettings(_SPARED_SCORE, scale=1.0))
        lesson = sparing(lesson, detect, syllabus.held)
    if isinstance(model, PaperDetector):
        lesson = _surveyed_by_starter(lesson, rng)
        teach_paper(model, lesson, syllabus, settings.quick, settings.steps, rng)
        info = _with_highest_thresholds(syllabus.info, torch.eye(len(syllabus.info.classes)))
        return Learnt(Checkpoint(model.eval(), info), _calibration_tiles(lesson, rng))
    return _teach_edge(model, teacher, lesson, syllabus, settings, rng)


def _teach_edge(
    model: EdgeDetector,
    teacher: Teacher | None,
    lesson: Lesson,
    syllabus: Syllabus,
    settings: TeachSettings,
    rng: np.random.Generator,
) -> Learnt:
    """Without a teacher, only the head is fitted."""
    move_to_best_device(model)
    elder = Elder(model, syllabus.held) if teacher and syllabus.held else None
    lesson = replace(lesson, scenes=with_shapes(model, lesson.scenes, lesson.info.scale))
    prototypes = encode_shots(model, lesson, rng)
    kept = 0.0 if syllabus.earlier else tuning.share_to_keep(model, prototypes)
    model.know(torch.cat([model.vectors[: syllabus.earlier], model.support(prototypes[syllabus.earlier :])]))
    lesson = survey(model, lesson, prototypes)
    # With corrections alone, every class must be free to learn them.
    held = syllabus.held if syllabus.labels.classes else []
    fit_head(model, TeachingSampler(lesson, rng), held, final=settings.quick)
    tiles = _calibration_tiles(lesson, rng)
    info = _with_highest_thresholds(syllabus.info, model.scores_of(prototypes))
    if not teacher:
        return Learnt(Checkpoint(model.eval(), info), tiles)
    judge = Judge(teacher, lesson, rng)
    mined = tuning.tune(model, lesson, judge, elder, settings.steps or tuning.STEPS, kept, rng)
    verifier = fit_verifier(model, mined, judge, rng) if settings.precise else None
    return Learnt(Checkpoint(model.eval(), info), tiles, verifier)


def _surveyed_by_starter(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """Only `edge` can tell how a shot lies in its box, and what in its image is surely background."""
    starter = Checkpoint.load(STARTER).model.to(best_device())
    assert isinstance(starter, EdgeDetector)
    lesson = replace(lesson, scenes=with_shapes(starter, lesson.scenes, lesson.info.scale))
    return survey(starter, lesson, encode_shots(starter, lesson, rng))


def _with_highest_thresholds(info: ModelInfo, scores: Tensor) -> ModelInfo:
    """`scores` [classes, classes] are of each class's typical shot. A new object shares its score among classes that
    are alike, though a tuned model's own shots do not show that, so their thresholds are lower."""
    shares = (scores.diagonal() / scores.sum(1)).nan_to_num(1).clamp(min=_LEAST_SHARE).tolist()
    pairs = zip(info.classes, shares, strict=True)
    return replace(info, classes=tuple(replace(one, threshold=_HIGHEST_THRESHOLD * share) for one, share in pairs))


def _calibration_tiles(lesson: Lesson, rng: np.random.Generator) -> np.ndarray:
    """Unaltered pixels: mostly round the shots, where the activations that matter are, and some from anywhere."""
    places = [example.place for example in exactly(all_examples(lesson.scenes), _SHOT_TILES)]
    anywhere = [(pick([*lesson.scenes, *lesson.backgrounds], rng), None) for _ in range(_OTHER_TILES)]
    return np.stack([random_crop(*place, _TILE_PX, (0.7, 1.4), rng).pixels for place in (*places, *anywhere)])

"""Base training: a model that can later be taught new classes from a few examples."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note, with_progress
from hullspot.labels.labels import Labels
from hullspot.labels.scoring.evaluation import Evaluation, check_shared_classes, evaluate
from hullspot.labels.scoring.tally import MIN_SCORE
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.train import edge_learner
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.classes import class_numbers, describe_classes, scale_of
from hullspot.train.data.scenes import Scene, hold, read_scenes
from hullspot.train.learner import Learner
from hullspot.train.model.design import Design
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.presets import Model, build_model
from hullspot.train.optimising import Stepper, check_run, move_to_best_device
from hullspot.train.papers.learner import PaperLearner
from hullspot.train.papers.recipes import recipe_of
from hullspot.train.processes import process_group, rank, synchronised
from hullspot.train.saved_run import SavedRun
from hullspot.train.torch_backend import TorchBackend

_SAVE_EVERY = 100
_VALIDATIONS = 4
_BACKBONE_TERMS = "The backbone was pretrained on ImageNet, whose terms are non-commercial."


@dataclass(frozen=True)
class TrainSettings:
    """What is None comes from the preset's recipe."""

    design: Design = field(default_factory=Design)
    steps: int | None = None
    ways: int | None = None
    supports: int | None = None
    seed: int = 0
    terms: str = ""  # of the training data

    def __post_init__(self) -> None:
        check_run(self.total_steps, self.seed)
        episode = [count for count in (self.ways, self.supports) if count is not None]
        if episode and (self.design.arch == "edge" or min(episode) < 1):
            raise HullspotError("--ways and --supports are for the papers' presets, and must be at least 1.")

    @property
    def total_steps(self) -> int:
        if self.steps is not None:
            return self.steps
        return edge_learner.STEPS if self.design.arch == "edge" else recipe_of(self.design).steps


def train_base(
    sets: Sequence[Labels], validation: Labels | None, output: Path, settings: TrainSettings, resume: bool = False
) -> Evaluation | None:
    """Train on complete labels, write the checkpoint, and return its validation score. Only the first process does."""
    if validation is None:
        first, validation = _hold_out(sets[0])
        sets = [first, *sets[1:]]
    design = settings.design
    terms = (f"{settings.terms} {_BACKBONE_TERMS}" if design.arch == "edge" else settings.terms).strip()
    info = ModelInfo(describe_classes(sets), scale_of(sets[0]), design.arch, design.width, terms=terms)
    check_shared_classes(validation, info.names)
    run = SavedRun(output.with_suffix(".run"), _identity(sets, info, settings))
    with process_group():
        learner = _new_learner(info, settings)
        stepper = learner.stepper(settings.total_steps)
        start = run.restore(learner, stepper, resume)
        for image in validation.images:
            image.open()
        learner.prepare(load_scenes(sets, info), settings.seed, run.cache, fresh=not start)
        _learn(learner, stepper, range(start, settings.total_steps), run, lambda: _validate(learner, info, validation))
        if rank():
            return None
    learner.finish()
    learner.settle_classes()
    Checkpoint(learner.model, info).save(output)
    run.clear()
    return _validate(learner, info, validation)


def _identity(sets: Sequence[Labels], info: ModelInfo, settings: TrainSettings) -> dict[str, object]:
    """What a resumed run must share with the saved one. The seed may change, to get past a step that diverged."""
    labels = [[asdict(one) for one in info.classes], [len(each.images) for each in sets]]
    episodes = {"steps": settings.total_steps, "ways": settings.ways, "supports": settings.supports}
    return {**asdict(settings.design), **episodes, "labels": labels}


def _new_learner(info: ModelInfo, settings: TrainSettings) -> Learner:
    torch.manual_seed(settings.seed)
    model = build_model(settings.design, len(info.classes))
    if isinstance(model, PaperDetector):
        learner: Learner = PaperLearner(model, info.names, settings.ways, settings.supports)
    else:
        learner = edge_learner.EdgeLearner(model)
    move_to_best_device(learner)
    return learner


def _learn(learner: Learner, stepper: Stepper, steps: range, run: SavedRun, validate: Callable[[], Evaluation]) -> None:
    together, began, losses = synchronised(learner).train(), time.monotonic(), []
    for step in steps if rank() else with_progress(steps, "training"):
        with stepper.autocast():
            loss = together(step)
        stepper.step(loss, step)
        losses.append(loss.item())
        if rank():
            continue
        if (done := step + 1) % _SAVE_EVERY == 0:
            run.save(learner, stepper, done)
            left = (time.monotonic() - began) / (done - steps.start) * (steps.stop - done) / 60
            note(f"step {done} of {steps.stop}: loss {np.mean(losses[-_SAVE_EVERY:]):.3f}, {left:.0f} min left")
        if done % max(steps.stop // _VALIDATIONS, 1000) == 0 and done < steps.stop:
            note(f"validation AP50 {validate().ap50:.3f}")
            together.train()


def _validate(learner: Learner, info: ModelInfo, labels: Labels) -> Evaluation:
    learner.settle_classes()
    return score_model(learner.model, info, labels)


def score_model(model: Model, info: ModelInfo, labels: Labels) -> Evaluation:
    return evaluate(Pipeline(TorchBackend(model), info, DetectSettings(MIN_SCORE)), labels)


def _hold_out(labels: Labels) -> tuple[Labels, Labels]:
    """Set aside a tenth of the labelled images, at most about 100, but leave every class one."""
    labelled = [image for image in labels.images if any(not label.ignored for label in image.labels)]
    needed = {label.name: image for image, label in labels.examples()}
    spare = [image for image in labelled if image not in needed.values()]
    held = spare[:: max(10, len(spare) // 100)]
    if not held:
        raise HullspotError(f"{labels.path} has too few labelled images to validate on some. Add more, or give --val.")
    return replace(labels, images=tuple(i for i in labels.images if i not in held)), replace(labels, images=tuple(held))


def load_scenes(sets: Sequence[Labels], info: ModelInfo) -> list[list[Scene]]:
    """Each file's scenes, at its own working scale."""
    numbers, loaded = class_numbers(info.classes), []
    for labels in sets:
        scale, images = scale_of(labels), with_progress(labels.images, "reading")
        loaded.append(hold(scene for image in images for scene in read_scenes(image, scale, numbers)))
    return loaded

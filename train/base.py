"""Base training: a model that can later be taught new classes from a few examples."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from hullspot.core.errors import HullspotError
from hullspot.core.files import write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note, with_progress
from hullspot.core.sampling import spread_out
from hullspot.labels.evaluation import Evaluation, check_shared_classes, evaluate
from hullspot.labels.labels import Labels
from hullspot.labels.scoring import MIN_SCORE
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.train.checkpoint import Checkpoint, read_tensors, tensor_bytes
from hullspot.train.classes import class_numbers, describe_classes, scale_of
from hullspot.train.data.episodes import EpisodeSampler
from hullspot.train.data.scenes import Scene, hold, read_scenes
from hullspot.train.data.targets import make_batch
from hullspot.train.episodic import EpisodicLearner
from hullspot.train.guides import add_guides
from hullspot.train.model.detector import FewShotDetector
from hullspot.train.optimising import Stepper, best_device, check_run
from hullspot.train.torch_backend import TorchBackend

_BATCH = 12
_SAVE_EVERY = 100
_VALIDATIONS = 4
_GUIDED_SCENES = 500
_BACKBONE_TERMS = "The backbone was pretrained on ImageNet, whose terms are non-commercial."


@dataclass(frozen=True)
class TrainSettings:
    arch: str = "edge"
    width: float = 1.0
    steps: int = 7500
    seed: int = 0
    terms: str = ""  # of the training data

    def __post_init__(self) -> None:
        check_run(self.steps, self.seed)


def train_base(
    sets: Sequence[Labels], validation: Labels | None, output: Path, settings: TrainSettings, resume: bool = False
) -> Evaluation:
    """Train on complete labels, write the checkpoint, and return its validation score."""
    if validation is None:
        first, validation = _hold_out(sets[0])
        sets = [first, *sets[1:]]
    terms = f"{settings.terms} {_BACKBONE_TERMS}".strip()
    info = ModelInfo(describe_classes(sets), scale_of(sets[0]), settings.arch, settings.width, terms=terms)
    check_shared_classes(validation, info.names)
    run = _Run(info, settings, output.with_suffix(".run"), [len(labels.images) for labels in sets])
    start = run.start(resume)
    for image in validation.images:
        image.open()
    sampler = EpisodeSampler(_load(sets, info, run), len(info.classes), settings.seed)
    began, losses = time.monotonic(), []
    for step in with_progress(range(start, settings.steps), "training"):
        losses.append(run.step(sampler, step))
        done = step + 1
        if done % _SAVE_EVERY == 0:
            run.save(done)
            left = (time.monotonic() - began) / (done - start) * (settings.steps - done) / 60
            note(f"step {done} of {settings.steps}: loss {np.mean(losses[-_SAVE_EVERY:]):.3f}, {left:.0f} min left")
        if done % max(settings.steps // _VALIDATIONS, 1000) == 0 and done < settings.steps:
            note(f"validation AP50 {run.validate(validation).ap50:.3f}")
    run.learner.settle_classes()
    Checkpoint(run.learner.model, info).save(output)
    run.clear()
    return run.validate(validation)


class _Run:
    """A training run, and the folder from which it can be resumed."""

    def __init__(self, info: ModelInfo, settings: TrainSettings, folder: Path, sizes: list[int]) -> None:
        self.device, self.guides = best_device(), folder / "guides"
        self._info, self._state = info, folder / "state.safetensors"
        self._identity = json.dumps([asdict(settings), info.as_dict(), sizes])
        torch.manual_seed(settings.seed)
        model = FewShotDetector(info.arch, info.width, len(info.classes))
        self.learner = EpisodicLearner(model).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        fresh = [model.neck, model.head, model.support, self.learner.to_guide]
        groups = [(model.backbone.parameters(), 8e-4), *((part.parameters(), 3e-3) for part in fresh)]
        self._stepper = Stepper(groups, settings.steps, self.device)

    def start(self, resume: bool) -> int:
        """The step from which to go on."""
        if not self._state.exists():
            if resume:
                note(f"There is no saved run in {self._state.parent}, so training starts from the beginning.")
            self.learner.model.backbone.load_imagenet()
            return 0
        tensors, metadata = read_tensors(self._state)
        if not resume or metadata.get("run") != self._identity:
            raise HullspotError(
                f"{self._state.parent} holds an unfinished run. Go on with --resume and the labels and options "
                "that began it, or delete the folder to start again."
            )
        self.learner.load_state_dict({name: tensors.pop(name) for name in self.learner.state_dict()})
        self._stepper.restore(tensors)
        return int(metadata["step"])

    def step(self, sampler: EpisodeSampler, step: int) -> float:
        batch = make_batch(sampler.crops(step, _BATCH), self.device)
        with self._stepper.autocast():
            loss = self.learner.train()(batch, step)
        self._stepper.step(loss, step)
        return loss.item()

    def validate(self, labels: Labels) -> Evaluation:
        self.learner.settle_classes()
        return evaluate(Pipeline(TorchBackend(self.learner.model), self._info, DetectSettings(MIN_SCORE)), labels)

    def save(self, step: int) -> None:
        tensors = {**self.learner.state_dict(), **self._stepper.state()}
        write_whole(self._state, tensor_bytes(tensors, {"run": self._identity, "step": str(step)}))

    def clear(self) -> None:
        self._state.unlink(missing_ok=True)
        shutil.rmtree(self.guides)
        if not any(self._state.parent.iterdir()):
            self._state.parent.rmdir()


def _hold_out(labels: Labels) -> tuple[Labels, Labels]:
    """Set aside a tenth of the labelled images, at most 100, but never a class's only ones."""
    labelled = [image for image in labels.images if any(not label.ignored for label in image.labels)]
    firsts = {label.name: image for image, label in labels.examples()}
    spare = [image for image in labelled if image not in firsts.values()]
    held = spare[:: max(10, len(spare) // 100)]
    if not held:
        raise HullspotError(f"{labels.path} has too few labelled images to validate on some. Add more, or give --val.")
    return replace(labels, images=tuple(i for i in labels.images if i not in held)), replace(labels, images=tuple(held))


def _load(sets: Sequence[Labels], info: ModelInfo, run: _Run) -> list[list[Scene]]:
    """Each file's scenes, at its own working scale. The teacher is slow, so it describes only some of the first's."""
    numbers, loaded = class_numbers(info.classes), []
    for labels in sets:
        scale, images = scale_of(labels), with_progress(labels.images, "reading")
        loaded.append(hold(scene for image in images for scene in read_scenes(image, scale, numbers)))
    chosen = spread_out(range(len(loaded[0])), _GUIDED_SCENES)
    for index, scene in zip(chosen, add_guides([loaded[0][i] for i in chosen], run.guides, run.device), strict=True):
        loaded[0][index] = scene
    return loaded

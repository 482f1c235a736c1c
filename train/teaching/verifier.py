"""The second graph of `--precise`: the teacher, with two linear readers of a close-up."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from hullspot.core.sampling import spread_out
from hullspot.runtime.close_ups import close_ups
from hullspot.train.data.scenes import all_examples
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.teacher import Teacher
from hullspot.train.teaching.judge import Judge, ridge
from hullspot.train.teaching.lesson import Lesson
from hullspot.train.teaching.mining import false_alarms

_SEARCHED_PX, _ALARMS, _SAMPLE = 40_000_000, 300, 8
_EVEN, _SHARPNESS = 0.55, 6.0  # the likeness at which an object is as likely as not, and the slope there
_KIND_SHARPNESS = 6.0


class Verifier(nn.Module):
    def __init__(self, teacher: Teacher, presence: Tensor, mean: Tensor, kinds: Tensor, sample: np.ndarray) -> None:
        """`sample` holds close-ups of examples, on which the export is checked."""
        super().__init__()
        self.sample = sample
        self._teacher, self._presence, self._mean, self._kinds = teacher.on_cpu(), presence, mean, kinds

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The chance that each is any of the classes [N, 1], and then which [N, classes]."""
        features = self._teacher.summarise(views)
        presence = (_SHARPNESS * (features @ self._presence - _EVEN)).sigmoid()
        return presence, (_KIND_SHARPNESS * (features - self._mean) @ self._kinds).softmax(1)


def fit_verifier(model: EdgeDetector, lesson: Lesson, judge: Judge, rng: np.random.Generator) -> Verifier:
    """The judge goes on to learn the mistakes that the tuned model still makes."""
    judge.learn_background([find.sight for find in false_alarms(model, lesson, _SEARCHED_PX, rng)[:_ALARMS]])
    features, class_ids = judge.shots.flatten(0, 1), judge.shot_classes.repeat_interleave(judge.shots.shape[1])
    targets, mean = functional.one_hot(class_ids, judge.classes).float(), features.mean(0)
    kinds = ridge(features - mean, targets - targets.mean(0))
    some = spread_out(all_examples(lesson.scenes), _SAMPLE)
    sample = np.concatenate([close_ups(example.scene.pixels, example.shape.corners) for example in some])
    return Verifier(judge.teacher, judge.weights().sum(1, keepdim=True), mean, kinds, sample)

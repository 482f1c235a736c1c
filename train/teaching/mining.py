"""Reading the user's images with the half-taught model: new examples, and the things that it mistakes for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import corners_of_xyxy, fill, shared_upright_area, sizes_of_xyxy, upright_iou
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.sources.frame import ArrayRaster
from hullspot.train.data.objects import IGNORED, Objects
from hullspot.train.data.scenes import Place, Scene, Sight
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.neck import STRIDE
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.lesson import Lesson
from hullspot.train.teaching.shapes import fit_shape
from hullspot.train.torch_backend import TorchBackend

_MIN_SCORE = 0.08
_JUDGED, _CONFUSERS, _JUDGED_CONFUSERS = 300, 150, 60
_SEARCHED_PX, _UNLABELLED_PX = 16_000_000, 50_000_000  # of each kind of scene, in each round
_LEAD = 0.55  # over every other class: hull types are easily confused
_SURE_SCORE = 0.35


@dataclass(frozen=True, eq=False)
class Find:
    scene: Scene
    found: Detections  # one

    @property
    def place(self) -> Place:
        return self.scene, self.found.xyxy[0]

    @property
    def sight(self) -> Sight:
        return self.scene, self.found.corners[0]


def mine(model: EdgeDetector, lesson: Lesson, judge: Judge, rng: np.random.Generator) -> tuple[Lesson, list[Place]]:
    """The lesson with what the teacher makes of the model's finds, and the places where the model is wrong."""
    alarms = false_alarms(model, lesson, _SEARCHED_PX, rng)[:_CONFUSERS]
    confusers = [find.place for find in alarms]
    searched = _some([scene for scene in lesson.backdrops() if scene.known is not None], _SEARCHED_PX, rng)
    if not searched:
        return lesson, confusers
    judge.learn_background([find.sight for find in alarms[:_JUDGED_CONFUSERS]])
    settled, wrong = _judged(searched, _unlabelled_finds(model, lesson, searched)[:_JUDGED], judge)
    return replace(lesson, scenes=[settled.get(scene, scene) for scene in lesson.scenes]), confusers + wrong


def prospect(model: EdgeDetector, lesson: Lesson, judge: Judge, rng: np.random.Generator) -> tuple[Lesson, list[Scene]]:
    """Search some of the unlabelled scenes. Returns the lesson without them, and those that seem to hold an example."""
    searched = _some(lesson.unlabelled, _UNLABELLED_PX, rng)
    finds = _unlabelled_finds(model, lesson, searched)[:_JUDGED]
    likeness = judge.likeness([find.sight for find in finds])
    rich = {find.scene: None for find, like in zip(finds, likeness, strict=True) if _agreed(find.found, like, judge)}
    return replace(lesson, unlabelled=[scene for scene in lesson.unlabelled if scene not in searched]), list(rich)


def false_alarms(model: EdgeDetector, lesson: Lesson, most_px: int, rng: np.random.Generator) -> list[Find]:
    """The finds in some of the scenes whose labels are complete, best first."""
    complete = [*lesson.backgrounds, *(scene for scene in lesson.scenes if scene.known is None)]
    return _unlabelled_finds(model, lesson, _some(complete, most_px, rng))


def _some(scenes: Sequence[Scene], most_px: int, rng: np.random.Generator) -> list[Scene]:
    order = rng.permutation(len(scenes))
    total_px = np.cumsum([scenes[index].size_px.prod() for index in order])
    return [scenes[index] for index in order[total_px <= most_px]]


def _unlabelled_finds(model: EdgeDetector, lesson: Lesson, scenes: Sequence[Scene]) -> list[Find]:
    """The finds that lie on no label, best first."""
    backend = TorchBackend(model, mixed=True)
    detect, finds = Pipeline(backend, replace(lesson.info, scale=1.0), DetectSettings(_MIN_SCORE)), []
    for scene in scenes:
        found = detect(ArrayRaster(scene.pixels))
        found = found[sizes_of_xyxy(found.xyxy).min(1) > 2]
        crowds = scene.objects.xyxy[scene.objects.class_ids == IGNORED]
        in_crowd = shared_upright_area(found.xyxy[:, None], crowds) > sizes_of_xyxy(found.xyxy).prod(1)[:, None] / 2
        labelled = upright_iou(found.xyxy[:, None], scene.objects.xyxy) > 0.3
        finds += [Find(scene, found[index]) for index in np.flatnonzero(~labelled.any(1) & ~in_crowd.any(1))]
    return sorted(finds, key=lambda find: -find.found.scores[0])


def _judged(scenes: Sequence[Scene], finds: Sequence[Find], judge: Judge) -> tuple[dict[Scene, Scene], list[Place]]:
    """What each scene becomes, and the places in those that are unlike every class."""
    suspects = np.array([find.scene.is_background(_heart(find.found.xyxy[0])) for find in finds], bool)
    likeness = judge.likeness([find.sight for find in finds], suspects)
    opinions = defaultdict(list)
    for find, like in zip(finds, likeness, strict=True):
        opinions[find.scene].append((find.found, like))
    settled = {scene: _settle(scene, opinions[scene], judge) for scene in scenes}
    wrong = [find for find, like in zip(finds, likeness, strict=True) if like.sum() < judge.unlike]
    return settled, [(settled[find.scene], find.found.xyxy[0]) for find in wrong[:_CONFUSERS]]


def _heart(xyxy: np.ndarray) -> np.ndarray:
    return 0.7 * xyxy + 0.3 * np.roll(xyxy, 2)


def _settle(scene: Scene, opinions: Sequence[tuple[Detections, np.ndarray]], judge: Judge) -> Scene:
    """What is like a shot becomes an example, what is unlike all is background, and the rest is unknown."""
    assert scene.known is not None
    cells = np.maximum(np.round(scene.size_px / STRIDE), 1).astype(int)
    known, objects = cv2.resize(scene.known, cells.tolist(), interpolation=cv2.INTER_NEAREST), scene.objects
    # Where a doubtful find overlaps a rejected one, the doubt wins.
    for found, likeness in sorted(opinions, key=lambda opinion: opinion[1].sum() >= judge.unlike):
        class_id, xyxy = int(found.class_ids[0]), found.xyxy[0]
        if _agreed(found, likeness, judge) and _stands_apart(xyxy, objects):
            mined = replace(fit_shape(class_id, xyxy, found.corners[0]), drawn=np.array([False]))
            objects = Objects.concatenate([objects, mined])
        else:
            fill(known, corners_of_xyxy(xyxy) * cells / scene.size_px, int(likeness.sum() < judge.unlike))
    return replace(scene, objects=objects, known=known)


def _agreed(found: Detections, likeness: np.ndarray, judge: Judge) -> bool:
    own = likeness[found.class_ids[0]]
    lead = own - np.delete(likeness, found.class_ids[0]).max(initial=0)
    return bool(own > judge.like and lead > _LEAD and found.scores[0] > _SURE_SCORE)


def _stands_apart(xyxy: np.ndarray, objects: Objects) -> bool:
    smaller = np.minimum(sizes_of_xyxy(xyxy).prod(), sizes_of_xyxy(objects.xyxy).prod(1))
    return bool((shared_upright_area(xyxy, objects.xyxy) < 0.6 * smaller).all())

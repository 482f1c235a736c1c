"""A taught model run on its own shots: the threshold for each class, and what it gets wrong."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from hullspot.core.geometry import shared_upright_area, sizes_of_xyxy, upright_iou
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import BACKGROUND, Label, LabelledImage, Labels, class_key
from hullspot.labels.shots.picking import spread_shots
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.sources.frame import ArrayRaster, Raster
from hullspot.runtime.tiling import Window

_MOST_SHOTS = 100  # are checked
_CONTEXT_PX = 128  # of the network, on each side of a shot
_LARGEST_PX = 1024  # of a larger box, the middle is checked
_LEAST_THRESHOLD = 0.15
_MOST_NAMED = 10


@dataclass(frozen=True)
class ShotCheck:
    classes: tuple[ClassInfo, ...]  # with their thresholds
    checked: int
    missed: tuple[str, ...]
    confused: tuple[str, ...]  # the shots that were found as another class
    negatives: int  # how many boxes labelled `background` were checked
    alarms: tuple[str, ...]  # those in which something is still found

    def __str__(self) -> str:
        found = self.checked - len(self.missed) - len(self.confused)
        lines = [f"The exported model finds {found} of the {self.checked} shots checked."]
        lines += [*_listed("Missed", self.missed), *_listed("Confused", self.confused)]
        if self.negatives:
            lines.append(f"It passes over {self.negatives - len(self.alarms)} of {self.negatives} background boxes.")
        return "\n".join([*lines, *_listed("False alarm", self.alarms)])


def _listed(heading: str, entries: tuple[str, ...]) -> list[str]:
    more = [f"{len(entries) - _MOST_NAMED} more"] * (len(entries) > _MOST_NAMED)
    return [f"  {heading}: {entry}" for entry in (*entries[:_MOST_NAMED], *more)]


def check_shots(backend: Backend, info: ModelInfo, labels: Labels, verifier: Backend | None = None) -> ShotCheck:
    """The thresholds in `info` are the highest that the classes may get."""
    detect = Pipeline(backend, info, DetectSettings(min_score=_LEAST_THRESHOLD), verifier=verifier)
    numbers = {class_key(name): class_id for class_id, name in enumerate(info.names)}
    shots, negatives = [], []  # where each is, its class, and the best score of every class on it
    for image, boxes in _sample(labels).items():
        raster = image.open()
        for box in boxes:
            scores = _scores(detect, raster, box, info.scale)
            if box in image.negatives:
                negatives.append((image.describe(box), scores))
            else:
                shots.append((image.describe(box), numbers[class_key(box.name)], scores))
    thresholds = [
        _threshold(np.array([scores[own] for _, own, scores in shots if own == class_id]), taught.threshold)
        for class_id, taught in enumerate(info.classes)
    ]

    def taken_for(scores: np.ndarray) -> str:
        best = int(np.argmax(scores * (scores >= thresholds)))
        return f"is taken for '{info.names[best]}' ({scores[best]:.2f})"

    failed = [(place, scores) for place, own, scores in shots if scores[own] < thresholds[own]]
    return ShotCheck(
        tuple(replace(taught, threshold=value) for taught, value in zip(info.classes, thresholds, strict=True)),
        len(shots),
        tuple(place for place, scores in failed if (scores < thresholds).all()),
        tuple(f"{place} {taken_for(scores)}" for place, scores in failed if (scores >= thresholds).any()),
        len(negatives),
        tuple(f"{place} {taken_for(scores)}" for place, scores in negatives if (scores >= thresholds).any()),
    )


def _threshold(shot_scores: np.ndarray, highest: float) -> float:
    """Somewhat under the typical shot's score, and lower still if that takes in a weak shot."""
    if not len(shot_scores := shot_scores[shot_scores > 0]):  # No threshold brings back a shot that has no find.
        return _LEAST_THRESHOLD
    usual = min(0.8 * np.median(shot_scores), highest)
    weakest = shot_scores[shot_scores >= 0.8 * usual].min()
    return round(float(max(min(usual, weakest - 0.03), _LEAST_THRESHOLD)), 2)


def _sample(labels: Labels) -> dict[LabelledImage, list[Label]]:
    by_image = defaultdict(list, spread_shots(labels, _MOST_SHOTS))
    for image, negative in spread_out(labels.negatives(), _MOST_SHOTS):
        by_image[image].append(negative)
    return by_image


def _scores(detect: Pipeline, raster: Raster, box: Label, scale: float) -> np.ndarray:
    """Each class's best score among the finds that overlap a shot by half, or lie mostly in a background box."""
    centre, half = box.xyxy.reshape(2, 2).mean(0), np.minimum(sizes_of_xyxy(box.xyxy) / 2, _LARGEST_PX / 2 / scale)
    reach = np.round([centre - half - _CONTEXT_PX / scale, centre + half + _CONTEXT_PX / scale]).ravel()
    window = Window(*np.clip(reach, 0, raster.extent.xyxy[2:] * 2).astype(int).tolist())
    found = detect(ArrayRaster(raster.read(window, window.width, window.height)))
    xyxy = found.xyxy + window.xyxy[:2] * 2
    if box.name == BACKGROUND:
        on_it = shared_upright_area(xyxy, box.xyxy) >= sizes_of_xyxy(xyxy).prod(1) / 2
    else:
        on_it = upright_iou(xyxy, box.xyxy) >= 0.5
    scores = np.zeros(len(found.classes))
    np.maximum.at(scores, found.class_ids[on_it], found.scores[on_it])
    return scores

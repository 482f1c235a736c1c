"""A taught model run on its own shots: the threshold for each class, and the shots that it misses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hullspot.core.geometry import upright_iou
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage, Labels, class_key
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.sources.frame import ArrayRaster, Raster
from hullspot.runtime.tiling import Window

_MOST_SHOTS = 100  # are checked
_CONTEXT_PX = 128  # of the network, on each side of a shot
_THRESHOLDS = (0.15, 0.5)
_MOST_NAMED = 10


@dataclass(frozen=True)
class ShotCheck:
    classes: tuple[ClassInfo, ...]  # with their thresholds
    checked: int
    missed: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"The exported model finds {self.checked - len(self.missed)} of the {self.checked} shots checked."]
        lines += [f"  Missed: {shot}" for shot in self.missed[:_MOST_NAMED]]
        if len(self.missed) > _MOST_NAMED:
            lines.append(f"  Missed: {len(self.missed) - _MOST_NAMED} more")
        return "\n".join(lines)


def check_shots(backend: Backend, info: ModelInfo, labels: Labels) -> ShotCheck:
    detect = Pipeline(backend, info, DetectSettings(min_score=_THRESHOLDS[0]))
    results = defaultdict(list)
    for image, shots in _sample(labels):
        raster = image.open()
        for shot in shots:
            results[class_key(shot.name)].append((_score(detect, raster, shot, info.scale), image.describe(shot)))
    classes, missed = [], []
    for taught in info.classes:
        own = results[class_key(taught.name)]
        threshold = _threshold(np.array([score for score, _ in own]))
        classes.append(replace(taught, threshold=threshold))
        missed += [shot for score, shot in own if score < threshold]
    return ShotCheck(tuple(classes), sum(map(len, results.values())), tuple(missed))


def _threshold(shot_scores: np.ndarray) -> float:
    """Somewhat under the typical shot's score, and lower still if that takes in a weak shot."""
    usual = min(0.8 * np.median(shot_scores), _THRESHOLDS[1])
    weakest = shot_scores[shot_scores >= 0.8 * usual].min()
    return round(float(max(min(usual, weakest - 0.03), _THRESHOLDS[0])), 2)


def _sample(labels: Labels) -> Iterator[tuple[LabelledImage, list[Label]]]:
    """All the shots or, of very many, an even share of each class."""
    by_class, by_image = defaultdict(list), defaultdict(list)
    for image, label in labels.examples():
        by_class[label.name].append((image, label))
    for examples in by_class.values():
        for image, label in spread_out(examples, max(3, _MOST_SHOTS // len(by_class))):
            by_image[image].append(label)
    yield from by_image.items()


def _score(detect: Pipeline, raster: Raster, shot: Label, scale: float) -> float:
    """The score of the best find of the shot's class that overlaps it by half, or 0."""
    reach = np.round(shot.xyxy + np.array([-1, -1, 1, 1]) * _CONTEXT_PX / scale)
    window = Window(*np.clip(reach, 0, raster.extent.xyxy[2:] * 2).astype(int).tolist())
    found = detect(ArrayRaster(raster.read(window, window.width, window.height)))
    overlaps = upright_iou(found.xyxy + window.xyxy[:2] * 2, shot.xyxy)
    own = np.array([class_key(name) == class_key(shot.name) for name in found.names], bool)
    return float(found.scores[own & (overlaps >= 0.5)].max(initial=0))

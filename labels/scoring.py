"""Average precision of finds against labels."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import areas, bounds, corners_of_xyxy, shared_area
from hullspot.labels.labels import Label, class_key
from hullspot.runtime.overlaps import overlapping_across

MIN_SCORE = 0.001  # Average precision is measured on all finds down to this score.
_IOU_LEVELS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class Score:
    ap50: float  # the area under the precision-recall curve
    ap50_11point: float  # VOC 2007's mean of 11 points on it
    ap50_95: float  # the area, averaged over IoU 0.50 to 0.95

    @staticmethod
    def mean(scores: Iterable["Score"]) -> "Score":
        return Score(*np.mean([(one.ap50, one.ap50_11point, one.ap50_95) for one in scores], 0).tolist())


@dataclass(frozen=True, eq=False)
class Curve:
    """Precision and recall at IoU 0.5 after each find, best first."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)

    @property
    def best_score(self) -> float:
        """The threshold with the best F1."""
        return float(self.scores[self.f1.argmax()]) if len(self.scores) else 1.0

    def at(self, threshold: float) -> tuple[float, float, float]:
        """Precision, recall and F1 of the finds that reach a score."""
        if not (count := int((self.scores >= threshold).sum())):
            return 0.0, 0.0, 0.0
        return float(self.precision[count - 1]), float(self.recall[count - 1]), float(self.f1[count - 1])


class Tally:
    """Matches finds with labels image by image, and keeps only what the curves need."""

    def __init__(self, oriented: bool = False) -> None:
        self._oriented = oriented
        self._totals: dict[str, int] = defaultdict(int)
        self._scores: dict[str, list[np.ndarray]] = defaultdict(list)
        self._outcomes: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, labels: Iterable[Label], found: Detections) -> None:
        by_class = defaultdict(list)
        for label in labels:
            by_class[class_key(label.name)].append(label)
        for class_id, name in enumerate(found.classes):
            own = found[found.class_ids == class_id]
            own = own[np.argsort(-own.scores, kind="stable")]
            truth = self._shapes([label for label in by_class[class_key(name)] if not label.ignored])
            crowds = self._shapes([label for label in by_class[class_key(name)] if label.ignored])
            self._totals[name] += len(truth)
            self._scores[name].append(own.scores)
            self._outcomes[name].append(
                _match(own.corners if self._oriented else corners_of_xyxy(own.xyxy), truth, crowds)
            )

    def totals(self) -> dict[str, int]:
        """The number of labels of each class that has some."""
        return {name: total for name, total in self._totals.items() if total}

    def scores(self) -> dict[str, Score]:
        return {name: self._score(name) for name in self.totals()}

    def ranked(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A class's scores, best first, and each find's outcome at every IoU level: 1 hit, 0 false, -1 ignored."""
        scores = np.concatenate(self._scores[name])
        order = np.argsort(-scores, kind="stable")
        return scores[order], np.concatenate(self._outcomes[name])[order]

    def curves(self) -> dict[str, Curve]:
        curves = {}
        for name, total in self.totals().items():
            scores, outcomes = self.ranked(name)
            counted = outcomes[:, 0] >= 0
            hits = np.cumsum(outcomes[counted, 0], dtype=float)
            curves[name] = Curve(scores[counted], hits / np.arange(1, len(hits) + 1), hits / total)
        return curves

    def _score(self, name: str) -> Score:
        curves = [_integrate(level[level >= 0], self._totals[name]) for level in self.ranked(name)[1].T]
        return Score(*curves[0], float(np.mean([area for area, _ in curves])))

    def _shapes(self, labels: list[Label]) -> np.ndarray:
        shapes = [label.corners if self._oriented else corners_of_xyxy(label.xyxy) for label in labels]
        return np.array(shapes, float).reshape(-1, 4, 2)


def _match(found: np.ndarray, truth: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """Pascal VOC's rule: a find, best first, takes the label that it overlaps most, unless that is taken."""
    outcomes = np.zeros((len(found), len(_IOU_LEVELS)), np.int8)
    outcomes[in_crowds(found, crowds)] = -1
    finds, labels, ious = overlaps(found, truth)
    order = np.lexsort((labels, -ious, finds))
    nearest = order[np.unique(finds[order], return_index=True)[1]]
    for level, iou in enumerate(_IOU_LEVELS):
        near = nearest[ious[nearest] >= iou]
        outcomes[finds[near[np.unique(labels[near], return_index=True)[1]]], level] = 1
    return outcomes


def in_crowds(found: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """The positions of the finds that lie mostly in an ignored region."""
    finds, _, shared = _shared_areas(found, crowds)
    return finds[shared > 0.5 * areas(found)[finds]]


def overlaps(found: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each find and label that may overlap: their positions, and their IoU."""
    finds, labels, shared = _shared_areas(found, truth)
    return finds, labels, shared / (areas(found)[finds] + areas(truth)[labels] - shared)


def _shared_areas(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of polygons that may overlap: their positions, and the area that they share."""
    first, second = overlapping_across(bounds(a), bounds(b)) if len(b) else (np.zeros(0, int),) * 2
    return first, second, np.array([shared_area(a[i], b[j]) for i, j in zip(first, second, strict=True)])


def _integrate(hits: np.ndarray, total: int) -> tuple[float, float]:
    """All-point and 11-point average precision. Only the hits can raise the curve, so only they are visited."""
    ranks = np.flatnonzero(hits) + 1
    found = np.arange(1, len(ranks) + 1)
    best_from_here = np.append(np.maximum.accumulate((found / ranks)[::-1])[::-1], 0)
    at_tenths = np.searchsorted(10 * found, np.arange(11) * total)
    return float(best_from_here.sum() / total), float(best_from_here[at_tenths].mean())

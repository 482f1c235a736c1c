"""Average precision of finds against labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hullspot.core.detections import Detections
from hullspot.labels.labels import Label
from hullspot.labels.scoring.matching import IGNORED, best_first, match, with_class_ids

MIN_SCORE = 0.001  # Average precision is measured on all finds down to this score.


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
    """Matches one detector's finds with labels image by image, and keeps only what the curves need."""

    def __init__(self, oriented: bool = False) -> None:
        self.classes: tuple[str, ...] = ()  # the detector's
        self._oriented = oriented
        self._totals = Counter[int]()  # the labels of each class
        self._images: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # the finds' classes, scores and outcomes

    def add(self, labels: Sequence[Label], found: Detections) -> None:
        found, self.classes = best_first(found), found.classes
        self._totals.update(with_class_ids((one for one in labels if not one.ignored), self.classes)[1].tolist())
        self._images.append((found.class_ids, found.scores, match(found, labels, self._oriented)))

    def totals(self) -> dict[str, int]:
        """The number of labels of each class that has some."""
        return {self.classes[class_id]: total for class_id, total in sorted(self._totals.items())}

    def scores(self) -> dict[str, Score]:
        scores = {}
        for name, total, _, outcomes in self._ranked():
            levels = [_integrate(level[level != IGNORED], total) for level in outcomes.T]
            scores[name] = Score(*levels[0], float(np.mean([area for area, _ in levels])))
        return scores

    def curves(self) -> dict[str, Curve]:
        curves = {}
        for name, total, scores, outcomes in self._ranked():
            counted = outcomes[:, 0] != IGNORED
            hits = np.cumsum(outcomes[counted, 0], dtype=float)
            curves[name] = Curve(scores[counted], hits / np.arange(1, len(hits) + 1), hits / total)
        return curves

    def _ranked(self) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
        """Each class that has labels, their number, and the scores and outcomes of its finds, best first."""
        if not self._totals:
            return
        class_ids, scores, outcomes = map(np.concatenate, zip(*self._images, strict=True))
        order = np.argsort(-scores, kind="stable")
        for class_id, total in sorted(self._totals.items()):
            own = order[class_ids[order] == class_id]
            yield self.classes[class_id], total, scores[own], outcomes[own]


def _integrate(hits: np.ndarray, total: int) -> tuple[float, float]:
    """All-point and 11-point average precision. Only the hits can raise the curve, so only they are visited."""
    ranks = np.flatnonzero(hits) + 1
    found = np.arange(1, len(ranks) + 1)
    best_from_here = np.append(np.maximum.accumulate((found / ranks)[::-1])[::-1], 0)
    at_tenths = np.searchsorted(10 * found, np.arange(11) * total)
    return float(best_from_here.sum() / total), float(best_from_here[at_tenths].mean())

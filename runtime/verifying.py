"""The second look of a `--precise` model: another graph judges a close-up of each likely find."""

from dataclasses import replace

import numpy as np

from hullspot.core.detections import Detections
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.backends.fixed_shape import InputShape
from hullspot.runtime.close_ups import HEIGHT_PX, WIDTH_PX, close_ups

VERIFIER_SHAPE = InputShape(8, WIDTH_PX, HEIGHT_PX)
VERIFIER_OUTPUTS = ("presence", "kinds")
_LOOKED_AT = 0.25  # A find that scores less keeps a part of its score, without a second look.
_UNSEEN = 0.5
_FIRST_SHARE = 0.6  # of the say in whether there is an object
_FIRST_VOICE = 0.35  # in the choice of class, where the second graph's is 1


def least_first_score(threshold: float) -> float:
    """Under this score from the first graph, a find cannot reach the threshold whatever the second says."""
    return min(max(threshold ** (1 / _FIRST_SHARE), _LOOKED_AT), threshold / _UNSEEN)


def verify(verifier: Backend, pixels: np.ndarray, found: Detections, thresholds: np.ndarray) -> Detections:
    """A tile's finds that pass, best first, with the scores and classes on which both graphs agree."""
    assert found.class_scores is not None
    likely = np.flatnonzero(found.scores >= _LOOKED_AT)
    class_scores = found.class_scores * _UNSEEN
    if len(likely):
        presence, kinds = _opinions(verifier, pixels, found.corners[likely])
        class_scores[likely] = _combined(found.class_scores[likely], presence, kinds)
    found = replace(found, scores=class_scores.max(1), class_ids=class_scores.argmax(1), class_scores=class_scores)
    found = found[found.scores >= thresholds[found.class_ids]]
    return found[np.argsort(-found.scores, kind="stable")]


def _combined(first: np.ndarray, presence: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Scores [N, classes], from the first graph's and the second's chances of an object [N, 1] and of each class."""
    shares = kinds * first**_FIRST_VOICE + 1e-12
    present = first.max(1, keepdims=True) ** _FIRST_SHARE * presence ** (1 - _FIRST_SHARE)
    return present * shares / shares.sum(1, keepdims=True)


def _opinions(verifier: Backend, pixels: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    batch = VERIFIER_SHAPE.batch
    parts = [verifier.run(close_ups(pixels, corners[i : i + batch])) for i in range(0, len(corners), batch)]
    presence, kinds = map(np.concatenate, zip(*parts, strict=True))
    return presence, kinds

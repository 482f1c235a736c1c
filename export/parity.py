"""How far one form of a model strays from the form that it was made from."""

from dataclasses import dataclass

import numpy as np

from hullspot.core.box_code import decode_boxes
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import upright_iou
from hullspot.runtime.backends.contract import Maps

_ROUNDING = 1e-3  # Float32 rounding stays well under this, and a fault is far larger.
_LOG_SIDES = np.log([8, 2048], dtype=np.float32)
_NOTICED = 0.1  # Cells that score less in both forms change no result.


@dataclass(frozen=True)
class Drift:
    worst: float  # the largest difference of any output. That of a centre is a share of its box's side.
    scores: float  # the mean difference of the scores, in which strong cells count most
    boxes: float  # one less the mean IoU of the boxes, likewise

    @staticmethod
    def between(reference: Maps, candidate: Maps) -> "Drift":
        errors = [np.abs(a - b) for a, b in zip(reference, candidate, strict=True)]
        errors[1][:, :2] /= np.exp(reference[1][:, 2:4].clip(*_LOG_SIDES))
        worst = float(np.max([error.max() for error in errors]))
        strength = np.maximum(reference[0], candidate[0])
        noticed = strength >= min(_NOTICED, strength.max() / 2)
        if not np.isfinite(worst):
            return Drift(np.inf, np.inf, np.inf)
        cells = noticed.any(1)
        a, b = (decode_boxes(np.moveaxis(code, 1, -1)[cells])[0] for _, code in (reference, candidate))
        iou = upright_iou(a, b)
        weights = strength.max(1)[cells] ** 2 + 1e-12
        score_error = np.average(errors[0][noticed], weights=strength[noticed] ** 2 + 1e-12)
        return Drift(worst, float(score_error), float(1 - np.average(iou, weights=weights)))


def check_exact(step: str, reference: Maps, candidate: Maps) -> float:
    """The largest difference, after making sure that it is only rounding."""
    if (worst := Drift.between(reference, candidate).worst) > _ROUNDING:
        raise HullspotError(f"{step} changed the model's outputs by {worst:.2g}, over the limit of {_ROUNDING:g}.")
    return worst

"""How far one form of a model strays from the form that it was made from."""

from dataclasses import dataclass

import numpy as np

from hullspot.core.box_code import decode_boxes
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import upright_iou

# Float32 rounding alone reaches 1e-4 in a centre near the origin, which is stated in pixels. A fault is far larger.
_ROUNDING = 1e-3
Outputs = tuple[np.ndarray, np.ndarray]
_NOTICED = 0.1  # Cells that score less in both forms change no result.


@dataclass(frozen=True)
class Drift:
    worst: float  # the largest difference of any output; for values above 1, as a share of the value
    scores: float  # the mean difference of the scores, in which strong cells count most
    boxes: float  # one less the mean IoU of the boxes, likewise

    @staticmethod
    def between(reference: Outputs, candidate: Outputs) -> "Drift":
        errors = [np.abs(a - b) / np.maximum(np.abs(a), 1) for a, b in zip(reference, candidate, strict=True)]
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


def check_exact(step: str, reference: Outputs, candidate: Outputs) -> float:
    """The largest difference, after making sure that it is only rounding."""
    if (worst := Drift.between(reference, candidate).worst) > _ROUNDING:
        raise HullspotError(f"{step} changed the model's outputs by {worst:.2g}, over the limit of {_ROUNDING:g}.")
    return worst

"""One find for each object, judged on oriented shapes."""

import numpy as np

from hullspot.core.geometry import areas, bounds, shared_area, shared_upright_area
from hullspot.runtime.overlaps import overlapping_pairs

_SAME_IOU = 0.4
_PART_SHARE = 0.8  # A weaker find that lies this far inside one of its own class is a part of it.


def suppress(corners: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
    """A mask of the oriented boxes to keep. They come best first."""
    keep = np.ones(len(corners), bool)
    if len(corners) < 2:
        return keep
    better, worse = overlapping_pairs(xyxy := bounds(corners))
    if not len(better):
        return keep
    area = areas(corners)
    same = (area[better] + area[worse]) * (_SAME_IOU / (1 + _SAME_IOU))
    enough = np.where(class_ids[better] == class_ids[worse], np.minimum(same, _PART_SHARE * area[worse]), same)
    at_most = np.minimum(shared_upright_area(xyxy[better], xyxy[worse]), np.minimum(area[better], area[worse]))
    doubtful = np.flatnonzero(at_most > enough)
    doubtful = doubtful[np.argsort(better[doubtful])]
    for i, j, limit in zip(better[doubtful].tolist(), worse[doubtful].tolist(), enough[doubtful].tolist(), strict=True):
        if keep[i] and keep[j] and shared_area(corners[i], corners[j]) > limit:
            keep[j] = False
    return keep

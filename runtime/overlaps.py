"""Which boxes overlap, in time that grows with the boxes and their overlaps, not with all pairs."""

import numpy as np

from hullspot.core.geometry import shared_upright_area

_FEW = 48


def overlapping_pairs(xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of upright boxes that share some area, as two arrays of positions with first < second."""
    if len(xyxy) <= _FEW:
        first, second = np.nonzero(shared_upright_area(xyxy[:, None], xyxy))
        return first[first < second], second[first < second]
    # Each box joins the horizontal strips that it crosses, and a sweep along the strips pairs it with its neighbours.
    heights = xyxy[:, 3] - xyxy[:, 1]
    strips = (xyxy[:, [1, 3]] // max(2 * heights.mean(), 1)).astype(np.intp)
    boxes, strip = _ranges(strips[:, 0], strips[:, 1] + 1)
    shift = strip * (xyxy[:, 2].max() - xyxy[:, 0].min() + 1.0)
    order = np.argsort(xyxy[boxes, 0] + shift)
    boxes, strip, shift = boxes[order], strip[order], shift[order]
    after = np.arange(1, len(boxes) + 1)
    ends = np.searchsorted(xyxy[boxes, 0] + shift, xyxy[boxes, 2] + shift)
    near, far = _ranges(after, np.maximum(ends, after))
    a, b = boxes[near], boxes[far]
    once = strip[near] == np.maximum(strips[a, 0], strips[b, 0])
    keep = once & (shared_upright_area(xyxy[a], xyxy[b]) > 0)
    return np.minimum(a, b)[keep], np.maximum(a, b)[keep]


def overlapping_across(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every box of `a` and box of `b` that share some area, as positions in each."""
    first, second = overlapping_pairs(np.concatenate([a_xyxy, b_xyxy]))
    across = (first < len(a_xyxy)) & (second >= len(a_xyxy))
    return first[across], second[across] - len(a_xyxy)


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the ranges end to end: for each value, the range that it is from, and the value."""
    counts = stops - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(counts))[owners]

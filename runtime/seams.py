"""Merging the finds of overlapping tiles, so that an object on a seam is reported once, and whole."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import (
    areas,
    bounds,
    corners_of_xyxy,
    enclosing_rectangle,
    intersection,
    shared_area,
    sizes_of_xyxy,
)
from hullspot.runtime.overlaps import overlapping_pairs
from hullspot.runtime.suppression import suppress
from hullspot.runtime.tiling import Window

_EDGE_PX, _EDGE_SHARE = 6.0, 0.05  # A box this near a seam (network pixels, plus a share of its size) may be cut.
_COVERED = 0.5
_COVERED_IN_VIEW = 0.05  # The other tile saw all of the fragment and more, so any real overlap with its find will do.
_JOIN_IOU = 0.15  # Low, because the box of a fragment is rough, while hulls that lie abreast share nothing.
_WEAK = 0.25  # A fragment under this share of another's score neither replaces nor stretches it.
_INWARDS = np.array([1, 1, -1, -1])


def merge_tiles(parts: Sequence[Detections], windows: Sequence[Window], extent: Window, scale: float) -> Detections:
    """Merge each window's finds, given in the source's pixels. The result comes best first."""
    if len(parts) == 1:
        return parts[0]
    found = Detections.concatenate(parts)
    views = np.repeat([window.xyxy for window in windows], [len(part) for part in parts], axis=0).astype(float)
    order = np.argsort(-found.scores, kind="stable")
    found, views = found[order], views[order]
    cut = _touches_seam(found.xyxy, views, extent, scale)
    needed = cut & ~_seen_better_elsewhere(found, views, cut)
    # Whole finds go first, so that no fragment suppresses one.
    merged = Detections.concatenate([found[~cut], *_join_fragments(found[needed], views[needed])])
    merged = merged[suppress(merged.corners, merged.class_ids)]
    return merged[np.argsort(-merged.scores, kind="stable")]


def _touches_seam(xyxy: np.ndarray, views: np.ndarray, extent: Window, scale: float) -> np.ndarray:
    clearance = (xyxy - views) * _INWARDS
    margin = _EDGE_PX / scale + _EDGE_SHARE * np.tile(sizes_of_xyxy(xyxy), 2)
    return ((clearance < margin) & (views != extent.xyxy)).any(1)


def _seen_better_elsewhere(found: Detections, views: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """A mask of the fragments that add nothing to a find from another tile."""
    covered, area = np.zeros(len(found), bool), areas(found.corners)
    first, second = _pairs_across_tiles(found, views)
    pieces, others = np.concatenate([first, second]), np.concatenate([second, first])
    piece_xyxy = np.clip(found.xyxy, np.tile(views[:, :2], 2), np.tile(views[:, 2:], 2))[pieces]
    in_view = ((piece_xyxy - views[others]) * _INWARDS >= 0).all(1)
    whole = ~cut[others] & ((others < pieces) | (found.class_ids[others] == found.class_ids[pieces]))
    larger = in_view & (area[others] > area[pieces]) & (found.scores[others] >= _WEAK * found.scores[pieces])
    doubtful = cut[pieces] & (whole | (cut[others] & larger))
    shares = np.where(whole & in_view, _COVERED_IN_VIEW, _COVERED)
    for piece, other, share in zip(*(each[doubtful].tolist() for each in (pieces, others, shares)), strict=True):
        seen = _clip(found.corners[piece], views[piece])
        covered[piece] |= shared_area(seen, found.corners[other]) > share * areas(seen)
    return covered


def _join_fragments(pieces: Detections, views: np.ndarray) -> list[Detections]:
    """Make one find of each chain of fragments: the pieces of an object that no tile saw whole."""
    links = defaultdict(list)
    for i, j in zip(*_pairs_across_tiles(pieces, views), strict=True):
        both_see = np.concatenate([np.maximum(views[i], views[j])[:2], np.minimum(views[i], views[j])[2:]])
        if (both_see[:2] < both_see[2:]).all() and _agree_within(pieces.corners[i], pieces.corners[j], both_see):
            links[i].append(j)
            links[j].append(i)
    joined, taken = [], np.zeros(len(pieces), bool)
    for leader in range(len(pieces)):
        if taken[leader]:
            continue
        chain, taken[leader] = [leader], True
        for member in chain:
            fresh = [other for other in links[member] if not taken[other]]
            taken[fresh] = True
            chain += [other for other in fresh if pieces.scores[other] >= _WEAK * pieces.scores[leader]]
        joined.append(_union(pieces[chain], views[chain]))
    return joined


def _pairs_across_tiles(found: Detections, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = overlapping_pairs(bounds(found.corners))
    across = (views[first] != views[second]).any(1)
    return first[across], second[across]


def _agree_within(a: np.ndarray, b: np.ndarray, xyxy: np.ndarray) -> bool:
    a, b = _clip(a, xyxy), _clip(b, xyxy)
    shared = shared_area(a, b) if len(b) else 0.0
    return bool(shared > _JOIN_IOU * (areas(a) + areas(b) - shared))


def _clip(polygon: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    return intersection(polygon, corners_of_xyxy(xyxy))


def _union(chain: Detections, views: np.ndarray) -> Detections:
    if len(chain) == 1:
        return chain
    seen = np.concatenate([_clip(corners, view) for corners, view in zip(chain.corners, views, strict=True)])
    corners = enclosing_rectangle(seen - seen[0]) + seen[0]
    xyxy = bounds(chain.xyxy.reshape(-1, 2))
    return replace(chain[0], xyxy=xyxy[None], corners=corners[None])

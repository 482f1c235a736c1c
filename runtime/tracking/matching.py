"""Which find continues which track."""

import numpy as np

from hullspot.runtime.overlaps import overlapping_across

_GATE = 3.0  # standard deviations
_SIZE_SPREAD = 0.3  # of the logarithm of an object's size, from frame to frame
_OTHER_CLASS = 2.0
_LOST_AFTER = 10  # misses. Only a strong find takes up a lost track.


def shapes_of(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each oriented box as a centre [N, 2] and the second moments of its corners [N, 2, 2], which need no angle."""
    centres = corners.mean(1)
    arms = corners - centres[:, None]
    return centres, arms.transpose(0, 2, 1) @ arms / 4 + np.eye(2)


def radii(shapes: np.ndarray) -> np.ndarray:
    """Half of each box's diagonal."""
    return np.sqrt(shapes[:, 0, 0] + shapes[:, 1, 1])


def match(tracks: np.ndarray, finds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of positions in two tables of tracks, each at most once. Strong finds choose first, the likeliest first.

    Distance is measured in the hull's own lengths and breadths. Unlike the overlap of upright boxes, that keeps apart
    hulls which lie abreast at 45 degrees, and follows a small boat that moves further than its length.
    """
    old, new = overlapping_across(_reach(tracks), _reach(finds))
    (xx, xy), (_, yy) = (tracks["shape"][old] + finds["shape"][new]).transpose(1, 2, 0) / 8
    doubt = tracks["doubt"][old, 0] + finds["doubt"][new, 0]
    xx, yy = xx + doubt, yy + doubt
    x, y = (finds["centre"][new] - tracks["centre"][old]).T
    spread = xx * yy - xy**2
    distance = (yy * x**2 - 2 * xy * x * y + xx * y**2) / spread
    growth = (np.log(radii(finds["shape"])[new] / radii(tracks["shape"])[old]) / _SIZE_SPREAD) ** 2
    growth[finds["cut"][new] | tracks["cut"][old]] /= 4
    votes = tracks["votes"][old]
    kinship = (votes * (finds["votes"][new] > 0)).sum(1) / votes.sum(1)
    cost = distance + np.log(spread) + growth + _OTHER_CLASS * (1 - kinship)
    weak = finds["hits"][new] == 0
    doubtful = weak & (finds["cut"][new] | (tracks["misses"][old] > _LOST_AFTER))
    possible = np.flatnonzero((np.maximum(distance, growth) < _GATE**2) & ~doubtful)
    order = possible[np.lexsort((cost[possible], weak[possible]))]
    return _first_come(old[order], new[order])


def _reach(table: np.ndarray) -> np.ndarray:
    """Upright boxes which overlap for every pair that could pass the gate."""
    half = _GATE * np.sqrt(table["shape"][:, (0, 1), (0, 1)] / 8 + table["doubt"][:, :1])
    return np.concatenate([table["centre"] - half, table["centre"] + half], 1)


def _first_come(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs: dict[int, int] = {}
    taken = set()
    for track, find in zip(old.tolist(), new.tolist(), strict=True):
        if track not in pairs and find not in taken:
            pairs[track] = find
            taken.add(find)
    return np.fromiter(pairs, np.intp), np.fromiter(pairs.values(), np.intp)

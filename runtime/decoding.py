"""From the network's maps for one tile to its finds."""

from dataclasses import replace

import numpy as np

from hullspot.core.box_code import breadths, decode_boxes
from hullspot.core.detections import Detections
from hullspot.runtime.suppression import suppress

_LIKELY, _UNDER = 0.15, 0.95


def decode_tile(
    scores: np.ndarray, code: np.ndarray, thresholds: np.ndarray, classes: tuple[str, ...], size: tuple[int, int]
) -> Detections:
    """Finds in the tile's pixels, best first, from scores [classes, rows, columns] and boxes [9, rows, columns].

    `size` is the tile's width and height without its padding.
    """
    grid = scores.shape[1:]
    scores = scores.reshape(len(scores), -1)
    cells = np.flatnonzero((scores >= thresholds[:, None]).any(0))
    if not len(cells):
        return Detections.empty(classes)
    passed = scores[:, cells]
    passed = np.where(passed >= thresholds[:, None], passed, -1)
    best = passed.max(0)
    order = np.argsort(-best, kind="stable")
    cell_code = code.reshape(len(code), -1)[:, cells[order]].T
    x, y = cell_code[:, 0], cell_code[:, 1]
    peaks = _unbeaten(cells[order], cell_code, grid) & (x >= 0) & (y >= 0) & (x <= size[0]) & (y <= size[1])
    chosen = order[peaks]
    xyxy, corners = decode_boxes(cell_code[peaks].astype(np.float64))
    class_ids, class_scores = passed[:, chosen].argmax(0), scores[:, cells[chosen]].T
    found = Detections(xyxy, corners, best[chosen], class_ids, classes, class_scores=class_scores)
    return found if (kept := suppress(corners, class_ids)).all() else found[kept]


def with_runners_up(found: Detections, min_score: float, thresholds: np.ndarray) -> Detections:
    """Each likely find again, as every other class that it may be. Those stay under their class's threshold."""
    assert found.class_scores is not None
    scores = np.minimum(found.class_scores, _UNDER * thresholds)
    other = np.arange(len(thresholds)) != found.class_ids[:, None]
    finds, class_ids = np.nonzero(other & (scores >= min_score) & (found.scores[:, None] >= _LIKELY))
    every = Detections.concatenate([found, replace(found[finds], scores=scores[finds, class_ids], class_ids=class_ids)])
    return every[np.argsort(-every.scores, kind="stable")]


def _unbeaten(cells: np.ndarray, code: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """A mask of the cells (best first) with no better neighbour that points at the same object.

    Plain peak picking would lose hulls that lie side by side. The centres of two objects are at least a breadth
    apart, so a neighbour counts only if its centre is within half of that.
    """
    rows, columns = grid
    pitch, count = columns + 2, len(cells)
    places = cells + 2 * (cells // columns) + pitch + 1  # in a grid with a border of one cell
    ranks = np.full((rows + 2) * pitch, count, np.int32)
    ranks[places] = np.arange(count)
    around = ranks[places[:, None] + (-pitch - 1, -pitch, -pitch + 1, -1, 1, pitch - 1, pitch, pitch + 1)]
    worse, slot = np.nonzero(around < np.arange(count)[:, None])
    better = around[worse, slot]
    x, y, reach = code[:, 0], code[:, 1], breadths(code) / 2
    close = (x[worse] - x[better]) ** 2 + (y[worse] - y[better]) ** 2 < np.minimum(reach[worse], reach[better]) ** 2
    keep = np.ones(count, bool)
    keep[worse[close]] = False
    return keep

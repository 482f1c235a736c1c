"""Feeding any backend a stream of tiles."""

from collections.abc import Iterable

import numpy as np

from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, Key, KeyedMaps
from hullspot.runtime.backends.padding import pad_tile


def run_tiles(backend: Backend, tiles: Iterable[tuple[Key, np.ndarray]], floor: float = 0.0) -> KeyedMaps[Key]:
    """(key, tile [H, W, 3]) -> (key, scores [classes, rows, columns], boxes [9, rows, columns]), in order.

    Cells that score less than `floor` in every class may come back as zeros.
    """
    if isinstance(backend, FixedShapeBackend):
        yield from backend.run_tiles(tiles, floor)
        return
    for key, tile in tiles:
        scores, code = backend.run(pad_tile(tile)[None])
        yield key, scores[0], code[0]

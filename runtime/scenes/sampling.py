"""The patches of a scene from which its stretch is fitted."""

import math
from collections.abc import Iterator

import numpy as np

from hullspot.runtime.scenes.stack import Stack
from hullspot.runtime.scenes.stretch import Patch
from hullspot.runtime.tiling import Window

_PATCH_PX, _PATCHES = 256, 30
_ROWS = 5  # The first patches share a few rows, because a file in strips is decoded across its whole width.
_STEPS = (0.7548776662, 0.5698402910)  # Powers of the plastic number spread any count of points evenly over a square.


def sample_patches(stack: Stack) -> list[Patch]:
    """The same patches however the file is laid out. Where they fall on nodata, others are read."""
    wanted = _PATCHES * _PATCH_PX**2
    patches: list[Patch] = []
    for window in _scattered(stack.extent):
        if stack.is_unwritten(window):
            continue
        planes, valid = stack.read(window, window.width, window.height)
        count = window.width * window.height if valid is None else int(valid.sum())
        if count and any(plane.min() != plane.max() for plane in planes):
            patches.append((planes, valid))
            if (wanted := wanted - count) <= 0:
                break
    return patches


def _scattered(extent: Window) -> Iterator[Window]:
    """Every square of a grid, in an order of which each beginning is spread evenly."""
    columns, rows = math.ceil(extent.width / _PATCH_PX), math.ceil(extent.height / _PATCH_PX)
    seen: set[tuple[int, int]] = set()
    shares = ((0.5 + np.arange(2000)[:, None] * _STEPS) % 1).T
    shares[1, : 2 * _PATCHES] = (np.floor(shares[1, : 2 * _PATCHES] * _ROWS) + 0.5) / _ROWS
    spread = (shares.T * (columns, rows)).astype(int).tolist()
    for places in (spread, ((x, y) for y in range(rows) for x in range(columns))):
        for x, y in places:
            if (x, y) not in seen:
                seen.add((x, y))
                left, top = x * _PATCH_PX, y * _PATCH_PX
                yield Window(left, top, min(left + _PATCH_PX, extent.width), min(top + _PATCH_PX, extent.height))

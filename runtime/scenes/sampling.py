"""The patches of a scene from which its stretch is fitted."""

import math
from collections.abc import Iterator

from hullspot.runtime.scenes.stack import Stack
from hullspot.runtime.scenes.stretch import Patch
from hullspot.runtime.tiling import Window

_PATCH_PX = 256
_PATCHES, _PATCHES_OF_LARGE_BLOCKS = 48, 16
_STEPS = (0.7548776662, 0.5698402910)  # Powers of the plastic number spread any count of points evenly over a square.


def sample_patches(stack: Stack) -> list[Patch]:
    """The same patches on every call. Where they fall on nodata, others are read."""
    rows, columns = stack.finest.block_shapes[0]
    costly = max(rows, _PATCH_PX) * max(columns, _PATCH_PX) > 512**2 and min(stack.finest.shape) > 4096
    wanted = (_PATCHES_OF_LARGE_BLOCKS if costly else _PATCHES) * _PATCH_PX**2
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
    spread = ((int((0.5 + n * _STEPS[0]) % 1 * columns), int((0.5 + n * _STEPS[1]) % 1 * rows)) for n in range(2000))
    for places in (spread, ((x, y) for y in range(rows) for x in range(columns))):
        for x, y in places:
            if (x, y) not in seen:
                seen.add((x, y))
                left, top = x * _PATCH_PX, y * _PATCH_PX
                yield Window(left, top, min(left + _PATCH_PX, extent.width), min(top + _PATCH_PX, extent.height))

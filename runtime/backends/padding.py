"""Padding a tile with black, right and below, to a size that the network takes.

Repeating the last pixels would avoid an edge, but it stretches the objects that the tile cuts, and loses some of them.
"""

import numpy as np

from hullspot.runtime.tiling import SIDE_MULTIPLE, padded

# OpenVINO prepares for each new shape for as long as four frames take, so larger tiles come in fewer shapes.
_FINE_UP_TO_PX, _COARSE_MULTIPLE = 384, 2 * SIDE_MULTIPLE


def network_side(side_px: int) -> int:
    return padded(side_px, SIDE_MULTIPLE if side_px <= _FINE_UP_TO_PX else _COARSE_MULTIPLE)


def pad_tile(pixels: np.ndarray) -> np.ndarray:
    """[H, W, 3] -> a contiguous tile, for a backend that takes any shape."""
    if (shape := (*map(network_side, pixels.shape[:2]), 3)) == pixels.shape:
        return np.ascontiguousarray(pixels)
    pad_into(tile := np.empty(shape, np.uint8), pixels)
    return tile


def pad_into(tile: np.ndarray, pixels: np.ndarray) -> None:
    """Fill a `tile` from smaller `pixels`: [H, W, 3] for both."""
    height, width = pixels.shape[:2]
    tile[:height, :width] = pixels
    tile[:height, width:] = tile[height:] = 0

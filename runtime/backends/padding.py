"""Padding a tile, right and below, to a size that the network takes.

Its last pixels are drawn out for a short way, and the rest is black. Black at once makes an edge, which a network takes
for a quay or a hull. Drawn out further, a ship that the image cuts grows so long that its centre leaves the image.
"""

import cv2
import numpy as np

from hullspot.runtime.tiling import SIDE_MULTIPLE, padded

# OpenVINO prepares for each new shape for as long as four frames take, so larger tiles come in fewer shapes.
_FINE_UP_TO_PX, _COARSE_MULTIPLE = 384, 2 * SIDE_MULTIPLE
_DRAWN_OUT_PX = 32


def network_side(side_px: int) -> int:
    return padded(side_px, SIDE_MULTIPLE if side_px <= _FINE_UP_TO_PX else _COARSE_MULTIPLE)


def pad_tile(pixels: np.ndarray) -> np.ndarray:
    """[H, W, 3] -> a contiguous tile, for a backend that takes any shape."""
    if (shape := (*map(network_side, pixels.shape[:2]), 3)) == pixels.shape:
        return np.ascontiguousarray(pixels)
    pad_into(tile := np.empty(shape, np.uint8), pixels)
    return tile


def pad_into(tile: np.ndarray, pixels: np.ndarray) -> None:
    """Fill a contiguous `tile` from smaller `pixels`: [H, W, 3] for both."""
    height, width = pixels.shape[:2]
    cv2.copyMakeBorder(pixels, 0, tile.shape[0] - height, 0, tile.shape[1] - width, cv2.BORDER_REPLICATE, tile)
    tile[height + _DRAWN_OUT_PX :] = tile[:, width + _DRAWN_OUT_PX :] = 0

"""An engine's third output: the best cells of each tile, so that the whole maps can stay on the GPU."""

import numpy as np

from hullspot.core.box_code import CODE_SIZE
from hullspot.runtime.backends.contract import Maps

# float32 [B, 1 + classes + CODE_SIZE, count]: each cell's index, scores and box code, by falling best score.
CANDIDATES_NAME = "candidates"


def leaves_some_out(candidates: np.ndarray, floor: float) -> bool:
    """Whether a cell that is not among one tile's candidates may also score `floor`."""
    return bool(candidates[1:-CODE_SIZE, -1].max() >= np.float32(floor))


def as_maps(candidates: np.ndarray, grid: tuple[int, ...]) -> Maps:
    """One tile's maps, with zeros for the cells that are no candidates."""
    maps = np.zeros((len(candidates) - 1, *grid), np.float32)
    maps.reshape(len(maps), -1)[:, candidates[0].astype(np.intp)] = candidates[1:]
    return maps[:-CODE_SIZE], maps[-CODE_SIZE:]

"""From a scene's own values to 8 bits, by a straight line.

Percentiles of brightness fail at sea: with few bright pixels they blow waves up, and with cloud they black ships out.
So the gain comes from small bright things, which clouds are not, and is held down by the noise of the calmest parts.
Both are differences, so an offset or a gain of the sensor changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

OPTICAL, RADAR = "optical", "radar"
_CELL_PX = 16
_DARK_PERCENTILE, _GROUND_PERCENTILE = 5, 25  # of the cells; the darkest are most often water
_BLACK_BELOW_DARK = {OPTICAL: 0.27, RADAR: 0.1}  # as shares of the span from dark to bright
_WHITE_ABOVE_DARK = {OPTICAL: 1.17, RADAR: 1.0}
_NOISE_SPAN = 36  # The span is at least this many times the noise.
_SMALL = np.ones((15, 15), np.uint8)
_STANDS_OUT, _BRIGHT_PERCENTILE, _FEWEST_BRIGHT = 10, 98, 16
Patch = tuple[Sequence[np.ndarray], np.ndarray | None]  # bands, and the mask of the pixels that hold data


@dataclass(frozen=True)
class Stretch:
    blacks: tuple[float, ...]
    whites: tuple[float, ...]
    unit: str = "linear"  # or, for radar that is turned into amplitude first, "power" or "decibels"

    def __call__(self, planes: Sequence[np.ndarray]) -> list[np.ndarray]:
        stretched = []
        for plane, black, white in zip(planes, self.blacks, self.whites, strict=True):
            values, gain = _amplitude(plane, self.unit), 255 / (white - black)
            if values.dtype not in (np.uint8, np.uint16, np.int16):
                # Past 2**31, OpenCV's conversion would wrap round.
                values = np.clip(values, np.float64(black), np.float64(white)).astype(np.float32)
            stretched.append(cv2.addWeighted(values, gain, values, 0, -black * gain, dtype=cv2.CV_8U))
        return stretched


def fit_stretch(patches: Sequence[Patch], method: str) -> Stretch:
    """The stretch of a scene, from patches of it at full resolution."""
    unit = _radar_unit(patches) if method == RADAR else "linear"
    floats = [(_as_floats(planes, valid, unit), valid) for planes, valid in patches]
    cells = np.concatenate([_usable_cells(values, valid) for values, valid in floats], 1)  # [bands, cells, pixels]
    if not cells.shape[1]:
        return _whole_range(floats, unit)
    means = cells.mean(2)
    darker = means.sum(0) <= np.median(means.sum(0))
    darks = np.percentile(means, _DARK_PERCENTILE, axis=1)
    noise = np.percentile(cells[:, darker].std(2), 10, axis=1)
    if method == RADAR:  # Speckle grows with the clutter, so this shows each band against its own sea.
        spans = _NOISE_SPAN * np.where(noise > 0, noise, np.ptp(cells, axis=(1, 2)).max() / _NOISE_SPAN)
    else:  # One line for all bands keeps the colours.
        darks[:] = darks.mean()
        rise = _small_and_bright(floats, noise.max())
        # On bright ground, small things start from above dark. The cap is for a scene that is nearly all cloud.
        ground = min(np.percentile(means.mean(0), _GROUND_PERCENTILE) - darks[0], 2 * rise)
        spans = np.full(len(darks), max(_NOISE_SPAN * noise.max(), rise + ground) or np.ptp(cells))
    blacks, whites = darks - _BLACK_BELOW_DARK[method] * spans, darks + _WHITE_ABOVE_DARK[method] * spans
    return Stretch(tuple(blacks.tolist()), tuple(whites.tolist()), unit)


def _cells_of(values: np.ndarray) -> np.ndarray:
    """[bands, H, W] -> [bands, cells, pixels]."""
    count, rows, columns = len(values), values.shape[1] // _CELL_PX, values.shape[2] // _CELL_PX
    grid = values[:, : rows * _CELL_PX, : columns * _CELL_PX].reshape(count, rows, _CELL_PX, columns, _CELL_PX)
    return grid.swapaxes(2, 3).reshape(count, rows * columns, _CELL_PX**2)


def _usable_cells(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """Those with few gaps, and not flat, as an unmarked collar or a saturated cloud is."""
    cells = _cells_of(values)
    usable = (np.ptp(cells, axis=2) > 0).any(0)
    if valid is not None:
        usable &= _cells_of(valid[None])[0].mean(1) > 0.8
    return cells[:, usable]


def _small_and_bright(patches: Sequence[tuple[np.ndarray, np.ndarray | None]], noise: float) -> float:
    """How far the brightest of the small things rise above their surroundings, or 0 if there are none."""
    rises = []
    for values, _ in patches:
        rise = cv2.morphologyEx(values.mean(0), cv2.MORPH_TOPHAT, _SMALL)
        rises.append(rise[rise > _STANDS_OUT * noise])
    rise = np.concatenate(rises)
    return float(np.percentile(rise, _BRIGHT_PERCENTILE)) if len(rise) >= _FEWEST_BRIGHT else 0.0


def _whole_range(patches: Sequence[tuple[np.ndarray, np.ndarray | None]], unit: str) -> Stretch:
    """For a scene that is too small or too flat to have a cell."""
    values = np.concatenate([values.reshape(len(values), -1) for values, _ in patches], 1)
    black = float(values.min())
    return Stretch((black,) * len(values), (black + (float(np.ptp(values)) or abs(black) or 1),) * len(values), unit)


def _as_floats(planes: Sequence[np.ndarray], valid: np.ndarray | None, unit: str) -> np.ndarray:
    """[bands, H, W], with gaps filled by the median."""
    with np.errstate(over="ignore"):
        values = np.stack([_amplitude(plane, unit) for plane in planes]).astype(np.float32)
    if valid is not None:
        values[:, ~valid] = np.median(values[:, valid], axis=1, keepdims=True) if valid.any() else 0
    return values.clip(-1e15, 1e15)


def _radar_unit(patches: Sequence[Patch]) -> str:
    """Products hold amplitude as integers, and calibration gives power, of well under 1, or decibels."""
    values = np.concatenate([(planes[0] if valid is None else planes[0][valid]).ravel() for planes, valid in patches])
    if values.dtype.kind != "f" or not len(values) or (median := np.median(values)) > 2:
        return "linear"
    return "decibels" if median < 0 else "power"


def _amplitude(plane: np.ndarray, unit: str) -> np.ndarray:
    if unit == "linear":
        return plane
    return np.sqrt(np.maximum(plane, 0)) if unit == "power" else 10 ** (np.minimum(plane, 200) / 20)

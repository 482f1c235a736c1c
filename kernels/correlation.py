"""Depth-wise support correlation: the reference twins of correlation.cu, and its launches."""

from collections.abc import Sequence

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.kernels.launching import Launch, check_sizes, element_type

MAX_SIDE = 7
_SOURCE = "correlation.cu"


def correlate(features: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Slide each class's kernel over each channel: [B, C, H, W] and [classes, C, k, k] -> [B, classes, C, H, W]."""
    side = supports.shape[-1]
    margin = ((side - 1) // 2, side // 2)
    padded = np.pad(features.astype(np.float64), ((0, 0), (0, 0), margin, margin))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (2, 3))
    return np.einsum("bchwij,ncij->bnchw", windows, supports)


def correlate_with_head(features: np.ndarray, supports: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Then read each class's map with weight [O, C] and bias [O]: -> [B, classes * O, H, W]."""
    read = np.einsum("bnchw,oc->bnohw", correlate(features, supports), weight) + bias[:, None, None]
    return read.reshape(len(features), -1, *features.shape[2:])


def plan_correlate(addresses: Sequence[int], shapes: Sequence[Sequence[int]], half: bool) -> list[Launch]:
    """`addresses` are those of the twin's arguments and then its result, and `shapes` those of its arguments."""
    template, sizes = _check(*shapes, half=half)
    return [Launch(_SOURCE, f"correlate{template}", addresses, sizes)]


def plan_correlate_with_head(addresses: Sequence[int], shapes: Sequence[Sequence[int]], half: bool) -> list[Launch]:
    features, supports, weight, bias = map(tuple, shapes)
    template, sizes = _check(features, supports, half=half)
    if len(bias) != 1 or weight != (*bias, features[1]):
        raise HullspotError(f"the head must be [O, {features[1]}] and [O], not {list(weight)} and {list(bias)}.")
    check_sizes(weight)
    return [Launch(_SOURCE, f"correlate_with_head{template}", addresses, (*sizes, *bias))]


def _check(features: Sequence[int], supports: Sequence[int], *, half: bool) -> tuple[str, tuple[int, ...]]:
    """The template arguments and the sizes that both kernels take."""
    if len(features) != 4 or len(supports) != 4 or tuple(supports[1:3]) != (features[1], supports[3]):
        raise HullspotError(
            f"features must be [B, C, H, W] and supports [classes, C, k, k], not {list(features)} and {list(supports)}."
        )
    if supports[3] > MAX_SIDE:
        raise HullspotError(f"a support kernel's side must be 1 to {MAX_SIDE}, not {supports[3]}.")
    check_sizes(features, supports)
    return f"<{element_type(half)}, {supports[3]}>", (features[0], supports[0], *features[1:])

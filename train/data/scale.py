"""The working scale: how many network pixels a source pixel becomes."""

import numpy as np

_TYPICAL_PX = (28.0, 52.0)  # The network is at its best when the median object is this long,
_LARGE_PX = 192.0  # and sees the whole of an object up to this length.
_LIMITS = (1 / 64, 4.0)


def working_scale(lengths_px: np.ndarray) -> float:
    """The scale nearest to 1 at which objects of these lengths suit the network."""
    median, large = np.percentile(lengths_px, [50, 95])
    scale = min(np.clip(median, *_TYPICAL_PX) / median, _LARGE_PX / large)
    return float(f"{np.clip(scale, *_LIMITS):.2g}")

"""The working scale: how many network pixels a source pixel becomes."""

from collections.abc import Mapping, Sequence

import numpy as np

from hullspot.core.errors import HullspotError

_TYPICAL_PX = (28.0, 52.0)  # The network is at its best when the median object is this long,
_LARGE_PX = 192.0  # and sees the whole of an object up to this length.
_SMALL_PX, _LARGEST_PX = 16.0, 256.0  # It is stretched this far, if a quarter of the objects would be under the first.
_CLASS_PX = (14.0, 224.0)  # Each class's median should lie within these lengths,
POSSIBLE_PX = (6.0, 320.0)  # and must lie within these.
_LIMITS = (1 / 64, 4.0)


def working_scale(lengths_px: Mapping[str, Sequence[float]]) -> float:
    """The scale nearest to 1 at which the objects of every class suit the network."""
    least, median, large = np.percentile(np.concatenate([np.array(each) for each in lengths_px.values()]), [25, 50, 95])
    # Larger objects are reduced only half of the way, because it is their detail that tells their types apart.
    scale = min(max(_TYPICAL_PX[0] / median, min(1, np.sqrt(_TYPICAL_PX[1] / median))), _LARGE_PX / large)
    scale = max(scale, min(_SMALL_PX / least, _LARGEST_PX / large))
    medians = {name: float(np.median(lengths)) for name, lengths in lengths_px.items()}
    small, big = min(medians, key=medians.__getitem__), max(medians, key=medians.__getitem__)
    scale = np.clip(min(max(scale, _CLASS_PX[0] / medians[small]), _CLASS_PX[1] / medians[big]), *_LIMITS)
    if medians[big] / medians[small] > POSSIBLE_PX[1] / POSSIBLE_PX[0]:
        raise HullspotError(
            f"no one scale suits both '{small}', at {medians[small]:.0f} px, and '{big}', at {medians[big]:.0f} px. "
            "Make a model for each."
        )
    return float(f"{min(max(scale, POSSIBLE_PX[0] / medians[small]), _LIMITS[1]):.2g}")

"""How much to enlarge a scene, so that the network sees things at the size at which it was taught them."""

import math

from hullspot.core.errors import HullspotError
from hullspot.runtime.sources.frame import Raster, ground_of
from hullspot.runtime.tiling import Pair

SCALE_LIMITS = (1 / 256, 16.0)
_NEARLY_ONE = 0.02  # Less is not worth the blur of resampling.


def check_gsd(gsd_m: float | None) -> None:
    if gsd_m is not None and not 0 < gsd_m < math.inf:
        raise HullspotError(f"--gsd is the side of a pixel in metres, so it must be above 0, not {gsd_m}.")


def pixel_m(raster: Raster, gsd_m: float | None) -> Pair | None:
    """A pixel's size on the ground: its own, or else the one that the user gave."""
    if ground := ground_of(raster):
        return ground.pixel_m
    return None if gsd_m is None else (gsd_m, gsd_m)


def zoom_to(taught_m: float | None, size_m: Pair | None) -> Pair:
    """Taught pixels for each of a scene's. If the taught resolution is unknown, pixels are only made square."""
    if size_m is None:
        return 1.0, 1.0
    across, down = (side / (taught_m or math.sqrt(size_m[0] * size_m[1])) for side in size_m)
    return (1.0, 1.0) if max(abs(across - 1), abs(down - 1)) < _NEARLY_ONE else (across, down)

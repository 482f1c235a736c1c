"""The contract between a source of pixels and the detector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.runtime.resampling import resample
from hullspot.runtime.tiling import Window

if TYPE_CHECKING:
    from hullspot.runtime.geo.ground import Ground


@runtime_checkable
class Raster(Protocol):
    """Pixels that are read window by window, so that they need not all be in memory."""

    @property
    def extent(self) -> Window: ...

    def read(self, window: Window, width: int, height: int) -> np.ndarray:
        """The window, resampled to a size: [height, width, 3], 8-bit RGB."""
        ...


class SceneRaster(ABC):
    """A raster that knows its bands and its place, and may have gaps."""

    extent: Window
    bands: tuple[str, ...]  # the names of those that are read as red, green and blue, or of the only one
    stretch: str
    ground: "Ground | None"

    @abstractmethod
    def read_valid(self, window: Window, width: int, height: int) -> tuple[np.ndarray, np.ndarray | None]:
        """What `read` gives, and a mask [height, width] of the pixels that hold data, or None if all do."""

    def read(self, window: Window, width: int, height: int) -> np.ndarray:
        return self.read_valid(window, width, height)[0]


def ground_of(raster: Raster) -> "Ground | None":
    """Where on Earth its pixels lie, if that is known."""
    return raster.ground if isinstance(raster, SceneRaster) else None


@dataclass(frozen=True, eq=False)
class Frame:
    """One image, scene or video frame, with where and when it is from."""

    raster: Raster
    source: str
    index: int = 0
    time_s: float | None = None
    time_utc: str | None = None


class ArrayRaster:
    """An 8-bit RGB or grey array."""

    def __init__(self, pixels: np.ndarray) -> None:
        shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3))
        if pixels.dtype != np.uint8 or not shaped or not pixels.size:
            raise HullspotError(
                f"an image must be a uint8 array of height x width x 3 (RGB) or height x width (grey), "
                f"not {pixels.dtype} of shape {pixels.shape}."
            )
        self._pixels = pixels
        self.extent = Window(0, 0, pixels.shape[1], pixels.shape[0])

    def read(self, window: Window, width: int, height: int) -> np.ndarray:
        pixels = resample(self._pixels[window.top : window.bottom, window.left : window.right], width, height)
        return pixels if pixels.shape[2:] == (3,) else np.dstack([pixels] * 3)


def read_all(raster: Raster) -> np.ndarray:
    """A copy of all the pixels."""
    return np.array(raster.read(raster.extent, raster.extent.width, raster.extent.height))

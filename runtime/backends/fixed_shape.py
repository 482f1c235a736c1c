"""Backends that take one batch and tile size only."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.runtime.backends.contract import Backend, Maps
from hullspot.runtime.backends.padding import pad_into
from hullspot.runtime.tiling import SIDE_MULTIPLE, padded

Key = TypeVar("Key")
KeyedMaps = Iterator[tuple[Key, np.ndarray, np.ndarray]]
Wait = Callable[[], list[Maps]]
_SIDE_LIMITS = (128, 4096)
_MAX_BATCH = 64
_SNUG = 0.6  # of the area


@dataclass(frozen=True)
class InputShape:
    batch: int
    width: int
    height: int

    def checked(self) -> "InputShape":
        """Itself, if a detector can be exported for it."""
        if not 1 <= self.batch <= _MAX_BATCH:
            raise HullspotError(f"the batch must be between 1 and {_MAX_BATCH}, not {self.batch}.")
        low, high = _SIDE_LIMITS
        if any(side % SIDE_MULTIPLE or not low <= side <= high for side in (self.width, self.height)):
            raise HullspotError(
                f"a tile's sides must be multiples of {SIDE_MULTIPLE} from {low} to {high}, "
                f"not {self.width} x {self.height}."
            )
        return self

    @property
    def dims(self) -> tuple[int, int, int, int]:
        return self.batch, self.height, self.width, 3

    def snug_for(self, tile: np.ndarray) -> "InputShape | None":
        """The least shape that holds a tile [H, W, 3], if that is much less than this one."""
        height, width = (max(padded(side), _SIDE_LIMITS[0]) for side in tile.shape[:2])
        return InputShape(self.batch, width, height) if width * height <= _SNUG * self.width * self.height else None


class FixedShapeBackend(ABC):
    """Its maps always cover the whole of its tile, padding and all."""

    shape: InputShape

    @abstractmethod
    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        """Begin on up to one batch of tiles [H, W, 3]. The function that is returned gives the maps of each."""

    def run(self, batch: np.ndarray) -> Maps:
        _, scores, code = zip(*self.run_tiles(enumerate(batch)), strict=True)
        return np.stack(scores), np.stack(code)

    def run_tiles(self, tiles: Iterable[tuple[Key, np.ndarray]], floor: float = 0.0) -> KeyedMaps[Key]:
        """In whole batches, each of which is begun before the one before it is handed on."""
        tiles = iter(tiles)
        ready: KeyedMaps[Key] = iter(())
        while batch := list(islice(tiles, self.shape.batch)):
            keys, pixels = zip(*batch, strict=True)
            wait = self.start(pixels, floor)
            yield from ready
            ready = _when_done(keys, wait)
        yield from ready


class Padding(FixedShapeBackend):
    """A CPU backend whose graph was exported for one shape."""

    def __init__(self, backend: Backend, shape: InputShape) -> None:
        self._backend, self.shape = backend, shape

    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        batch = np.zeros(self.shape.dims, np.uint8)
        pack(tiles, batch)
        return lambda: list(zip(*self._backend.run(batch), strict=True))[: len(tiles)]


def pack(tiles: Sequence[np.ndarray], batch: np.ndarray) -> None:
    """Put each tile in the top left corner of its place."""
    for tile, place in zip(tiles, batch, strict=False):
        pad_into(place, tile)


def _when_done(keys: Sequence[Key], wait: Wait) -> KeyedMaps[Key]:
    for key, maps in zip(keys, wait(), strict=True):
        yield key, *maps

"""Timing the stages of a detector from outside, so that detecting itself pays nothing for it."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from hullspot.runtime.backends.contract import Backend, Maps
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, Wait

T = TypeVar("T")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def time(self, stage: str, work: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = work()
        self.seconds[stage] += time.perf_counter() - start
        return result

    def watching(self, stage: str, backend: Backend) -> Backend:
        if isinstance(backend, FixedShapeBackend):
            return _WatchedBatches(self, stage, backend)
        return _Watched(self, stage, backend)


class _Watched:
    def __init__(self, watch: Stopwatch, stage: str, backend: Backend) -> None:
        self._watch, self._stage, self._backend = watch, stage, backend

    def run(self, batch: np.ndarray) -> Maps:
        return self._watch.time(self._stage, lambda: self._backend.run(batch))


class _WatchedBatches(FixedShapeBackend):
    """What counts is the time spent starting a batch and waiting for it."""

    def __init__(self, watch: Stopwatch, stage: str, backend: FixedShapeBackend) -> None:
        self._watch, self._stage, self._backend, self.shape = watch, stage, backend, backend.shape

    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        wait = self._watch.time(self._stage, lambda: self._backend.start(tiles, floor))
        return lambda: self._watch.time(self._stage, wait)

"""Giving batches to a few lanes in turn, from any number of threads."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hullspot.runtime.backends.contract import Maps
from hullspot.runtime.backends.fixed_shape import Wait
from hullspot.runtime.backends.tensorrt.lane import Lane


@dataclass(eq=False)
class _Job:
    lane: Lane
    count: int = 0
    floor: float = 0.0
    maps: list[Maps] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def finish(self) -> list[Maps]:
        """It holds no lock but its own, so another thread can fill the next lane meanwhile."""
        with self.lock:
            if self.maps is None:
                self.maps = self.lane.finish(self.count, self.floor)
            return self.maps


class Turns:
    def __init__(self, lanes: Iterable[Lane]) -> None:
        self._jobs = deque(_Job(lane, maps=[]) for lane in lanes)
        self._lock = threading.Lock()

    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        with self._lock:
            # The oldest job gives up its lane. Whoever began it may not have asked for its maps yet.
            oldest = self._jobs[0]
            oldest.finish()
            oldest.lane.start(tiles)
            job = _Job(oldest.lane, len(tiles), floor)
            self._jobs.popleft()
            self._jobs.append(job)
        return job.finish

"""The `tensorrt` backend."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hullspot.kernels.driver import find_gpu, use_gpu
from hullspot.runtime.backends.contract import Maps
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, Wait
from hullspot.runtime.backends.tensorrt.engine_file import EngineInfo
from hullspot.runtime.backends.tensorrt.lane import Lane
from hullspot.runtime.backends.tensorrt.library import failure, import_library, installed_library, logger_of

_LANES = 2  # One copies while the other computes.


@dataclass(eq=False)
class _Job:
    lane: Lane
    count: int = 0
    floor: float = 0.0
    maps: list[Maps] | None = None


class TensorRtBackend(FixedShapeBackend):
    """Threads can share it."""

    def __init__(self, path: Path, content: bytes, info: EngineInfo) -> None:
        gpu = find_gpu()
        trt = import_library(installed_library(info.library))
        info.check_fits(path, trt.__name__, trt.__version__, gpu)
        use_gpu()
        logger = logger_of(trt)
        self._runtime = trt.Runtime(logger)
        if info.plugins:
            from hullspot.kernels.plugins import register_plugins

            register_plugins(trt)
        self._engine = self._runtime.deserialize_cuda_engine(content)
        if self._engine is None:
            raise failure(f"TensorRT cannot load {path}", logger.errors, info.how_to_rebuild(path))
        self.shape = info.shape
        self._jobs = deque(_Job(Lane(self._engine, logger.errors), maps=[]) for _ in range(_LANES))
        self._lock = threading.Lock()

    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        with self._lock:
            use_gpu()
            # The oldest job gives up its lane. Whoever began it may not have asked for its maps yet.
            oldest = self._jobs[0]
            self._finish(oldest)
            oldest.lane.start(tiles)
            job = _Job(oldest.lane, len(tiles), floor)
            self._jobs.popleft()
            self._jobs.append(job)
        return lambda: self._wait(job)

    def _wait(self, job: _Job) -> list[Maps]:
        with self._lock:
            use_gpu()
            return self._finish(job)

    def _finish(self, job: _Job) -> list[Maps]:
        if job.maps is None:
            job.maps = job.lane.finish(job.count, job.floor)
        return job.maps

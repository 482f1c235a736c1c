"""The `tensorrt` backend."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hullspot.core.progress import note
from hullspot.kernels.driver import find_gpu, use_gpu
from hullspot.runtime.backends.contract import OUTPUT_NAMES
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, Wait
from hullspot.runtime.backends.tensorrt.engine_file import EngineInfo
from hullspot.runtime.backends.tensorrt.lane import Lane
from hullspot.runtime.backends.tensorrt.library import failure, import_library, installed_library, logger_of, started
from hullspot.runtime.backends.tensorrt.turns import Turns
from hullspot.runtime.verifying import VERIFIER_OUTPUTS, VERIFIER_SHAPE

_LANES = 2  # One copies while the other computes.


class TensorRtBackend(FixedShapeBackend):
    """Threads can share it."""

    def __init__(self, path: Path, content: bytes, info: EngineInfo, verifies: bool = False) -> None:
        """One that `verifies` runs the second engine of a `--precise` model."""
        gpu = find_gpu()
        trt = import_library(installed_library(info.library))
        info.check_fits(path, trt.__name__, trt.__version__, gpu)
        use_gpu()
        logger = logger_of(trt)
        self._runtime = started(trt.Runtime, logger)
        if info.plugins:
            from hullspot.kernels.plugins import register_plugins

            register_plugins(trt)
        self._engine = self._runtime.deserialize_cuda_engine(content)
        if self._engine is None:
            raise failure(f"TensorRT cannot load {path}", logger.errors, info.how_to_rebuild(path))
        self.shape, outputs = (VERIFIER_SHAPE, VERIFIER_OUTPUTS) if verifies else (info.shape, OUTPUT_NAMES)
        self._path, self._info, self._fresh = path, info, not verifies
        lanes = [Lane(self._engine, logger.errors, outputs) for _ in range(_LANES)]
        if not all(lane.replays for lane in lanes):
            note(f"note: {path} cannot be captured in a CUDA graph, so each run has more overhead.")
        self._turns = Turns(lanes)

    def start(self, tiles: Sequence[np.ndarray], floor: float) -> Wait:
        if self._fresh:
            self._fresh = False
            self._note_padding(tiles[0])
        return self._turns.start(tiles, floor)

    def _note_padding(self, tile: np.ndarray) -> None:
        if snug := self.shape.snug_for(tile):
            note(
                "note: much of the engine's tile is padding. If all your images are this size, a closer fit is "
                f"faster and nearer to the CPU's results. {replace(self._info, shape=snug).how_to_rebuild(self._path)}"
            )

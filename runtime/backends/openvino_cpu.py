"""OpenVINO on the CPU."""

import threading
from typing import Any

import numpy as np

from hullspot.runtime.backends.quiet import import_openvino

# A graph compiled for one shape is a tenth faster, but compiling takes as long as this many frames.
SETTLED_AFTER = 24


class OpenVinoBackend:
    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._core = import_openvino().Core()
        self._model = self._core.read_model(graph)
        self._options = {
            "INFERENCE_NUM_THREADS": threads or 0,
            "INFERENCE_PRECISION_HINT": "f32",  # The default on some CPUs is bf16, which steps by 4 px near 640.
            "CPU_RUNTIME_CACHE_CAPACITY": "200",  # Kernels are kept for each tile size, and would pile up.
        }
        self._any_shape = self._compile(self._model)
        self._one_shape: dict[tuple[int, ...], Any] = {}
        self._last_shape: tuple[int, ...] = ()
        self._repeats = 0
        self._lock = threading.Lock()

    def run(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            scores, code, *_ = self._request_for(batch.shape).infer(batch, share_inputs=True).to_tuple()
        return scores, code

    def _request_for(self, shape: tuple[int, ...]) -> Any:
        self._repeats = self._repeats + 1 if shape == self._last_shape else 1
        self._last_shape = shape
        if self._repeats == SETTLED_AFTER and shape not in self._one_shape:
            self._one_shape.clear()
            fixed = self._model.clone()
            fixed.reshape(list(shape))
            self._one_shape[shape] = self._compile(fixed)
        return self._one_shape.get(shape, self._any_shape)

    def _compile(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._options).create_infer_request()

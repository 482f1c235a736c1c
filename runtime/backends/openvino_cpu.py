"""OpenVINO on the CPU."""

import threading

import numpy as np

from hullspot.runtime.backends.quiet import import_openvino


class OpenVinoBackend:
    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._openvino = import_openvino()
        core = self._openvino.Core()
        options = {
            "INFERENCE_NUM_THREADS": threads or 0,
            "INFERENCE_PRECISION_HINT": "f32",  # The default on some CPUs is bf16, which steps by 4 px near 640.
            "CPU_RUNTIME_CACHE_CAPACITY": "200",  # Kernels are kept for each tile size, and would pile up.
        }
        self._request = core.compile_model(core.read_model(graph), "CPU", options).create_infer_request()
        self._lock = threading.Lock()

    def run(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            scores, code = self._request.infer(batch, share_inputs=True).to_tuple()
        return scores, code

"""ONNX Runtime on the CPU."""

from typing import Any

import numpy as np

from hullspot.runtime.backends.contract import INPUT_NAME, Maps
from hullspot.runtime.backends.quiet import import_onnxruntime


def open_session(graph: bytes, threads: int | None = None, *, optimise: bool = True) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4
    # A memory plan is kept for each input size, which would grow without bound over a folder.
    options.enable_mem_pattern = False
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxRuntimeBackend:
    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._session = open_session(graph, threads)
        self._outputs = [output.name for output in self._session.get_outputs()[:2]]

    def run(self, batch: np.ndarray) -> Maps:
        scores, code = self._session.run(self._outputs, {INPUT_NAME: batch})
        return scores, code

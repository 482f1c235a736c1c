"""OpenVINO on the CPU."""

import threading
from typing import Any

import numpy as np

from hullspot.runtime.backends.quiet import import_openvino

# A graph compiled for one shape is a tenth faster, but compiling takes as long as this many frames.
SETTLED_AFTER = 24
_ELEMENTWISE = ("Add", "Convert", "FakeQuantize", "Multiply", "Relu", "Subtract")
_ALONE_AFTER = 16  # calls in a row that met no other
# Two calls at once, each on half of the cores, do a quarter more than one on all of them.
_SIDE_BY_SIDE = {"NUM_STREAMS": "2"}

Compiled = tuple[Any, list[Any]]  # a graph, and its idle requests


class OpenVinoBackend:
    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._core = import_openvino().Core()
        # Its bindings set NumPy up on first use, and deadlock if two threads get there together.
        import_openvino().Tensor(np.zeros(1, np.uint8))
        self._model = self._core.read_model(graph)
        _keep_sums_apart(self._model)
        self._options = {
            "INFERENCE_NUM_THREADS": threads or 0,
            "INFERENCE_PRECISION_HINT": "f32",  # The default on some CPUs is bf16, which steps by 4 px near 640.
            "ENABLE_CPU_PINNING": False,  # A pinned thread cannot make way for a decoder, and holds up the others.
            "CPU_RUNTIME_CACHE_CAPACITY": "200",  # Kernels are kept for each tile size, and would pile up.
        }
        self._any_shape = self._compile(self._model, {})
        self._one_shape: dict[tuple[tuple[int, ...], bool], Compiled] = {}
        self._last: tuple[tuple[int, ...], bool] = ((), False)
        self._repeats, self._running, self._calls_alone = 0, 0, _ALONE_AFTER
        self._lock = threading.Lock()

    def run(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            self._calls_alone = 0 if self._running else self._calls_alone + 1
            graph, idle = self._compiled_for(batch.shape, crowded=self._calls_alone < _ALONE_AFTER)
            request = idle.pop() if idle else graph.create_infer_request()
            self._running += 1
        try:
            scores, code, *_ = request.infer(batch, share_inputs=True).to_tuple()
        finally:
            with self._lock:
                self._running -= 1
                idle.append(request)
        return scores, code

    def _compiled_for(self, shape: tuple[int, ...], crowded: bool) -> Compiled:
        use = shape, crowded
        self._repeats = self._repeats + 1 if use == self._last else 1
        self._last = use
        if self._repeats == SETTLED_AFTER and use not in self._one_shape:
            self._one_shape = {other: kept for other, kept in self._one_shape.items() if other[0] == shape}
            fixed = self._model.clone()
            fixed.reshape(list(shape))
            self._one_shape[use] = self._compile(fixed, _SIDE_BY_SIDE if crowded else {})
        return self._one_shape.get(use, self._any_shape)

    def _compile(self, model: Any, options: dict[str, Any]) -> Compiled:
        return self._core.compile_model(model, "CPU", {**self._options, **options}), []


def _keep_sums_apart(model: Any) -> None:
    """On AVX-512, OpenVINO 2026.5 gets a residual sum wrong if it fuses it with an INT8 3x3 convolution.

    A reshape that changes nothing stops the fusion while shapes are free. The papers' presets have such sums.
    """
    ops = import_openvino().opset13
    for add in [op for op in model.get_ops() if op.get_type_name() == "Add"]:
        node, passed = add.input_value(0).get_node(), set[str]()
        while (kind := node.get_type_name()) in _ELEMENTWISE:
            node, passed = node.input_value(0).get_node(), passed | {kind}
        if kind == "Convolution" and "FakeQuantize" in passed and node.get_input_partial_shape(1)[3].get_length() > 1:
            apart = ops.reshape(add.input_value(0), ops.shape_of(add.input_value(1)), False)
            add.input(0).replace_source_output(apart.output(0))

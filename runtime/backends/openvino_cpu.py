"""OpenVINO on the CPU."""

import hashlib
import io
import threading
from contextlib import suppress
from typing import Any

import numpy as np

from hullspot.runtime.backends import compiled_cache
from hullspot.runtime.backends.contract import Maps
from hullspot.runtime.backends.quiet import import_openvino

# A graph compiled for one shape is a tenth faster, but compiling takes as long as this many frames.
SETTLED_AFTER = 24
_ELEMENTWISE = ("Add", "Convert", "FakeQuantize", "Multiply", "Relu", "Subtract")
ALONE_AFTER = 16  # calls in a row that met no other
_CROWDED_AFTER = 12  # calls that met another
# Two calls at once, each on half of the cores, do a quarter more than one on all of them.
_SIDE_BY_SIDE = {"NUM_STREAMS": "2"}
_REVISION = 1  # of what is done to a graph here. A new one leaves the cached graphs unused.

Compiled = tuple[Any, list[Any]]  # a graph, and its idle requests
Use = tuple[tuple[int, ...], bool]  # a shape, or none for any; and whether calls come side by side


class OpenVinoBackend:
    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._graph, self._core = graph, import_openvino().Core()
        # Its bindings set NumPy up on first use, and deadlock if two threads get there together.
        import_openvino().Tensor(np.zeros(1, np.uint8))
        self._options = {
            "INFERENCE_NUM_THREADS": threads or 0,
            "INFERENCE_PRECISION_HINT": "f32",  # The default on some CPUs is bf16, which steps by 4 px near 640.
            "ENABLE_CPU_PINNING": False,  # A pinned thread cannot make way for a decoder, and holds up the others.
            "CPU_RUNTIME_CACHE_CAPACITY": "1500",  # The kernels of some 30 tile sizes, at 4 MB for each.
        }
        device = [self._core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        self._identity = hashlib.sha256(graph).hexdigest(), import_openvino().__version__, device, _REVISION
        self._last: Use = ((), False)
        self._compiled: dict[Use, Compiled] = {self._last: self._compile(self._last)}
        # Fixing only the batch gains nothing, and makes the second graph of a `--precise` model slower.
        self._settles = self._compiled[self._last][0].input(0).get_partial_shape()[1].is_dynamic
        self._repeats, self._running, self._calls_alone, self._meetings = 0, 0, ALONE_AFTER, 0
        self._lock = threading.Lock()

    def run(self, batch: np.ndarray) -> Maps:
        with self._lock:
            self._calls_alone = 0 if self._running else self._calls_alone + 1
            self._meetings += self._running
            crowded = self._calls_alone < ALONE_AFTER and self._meetings >= _CROWDED_AFTER
            graph, idle = self._compiled_for((batch.shape if self._settles else (), crowded))
            request = idle.pop() if idle else graph.create_infer_request()
            self._running += 1
        try:
            scores, code, *_ = request.infer(batch, share_inputs=True).to_tuple()
        finally:
            with self._lock:
                self._running -= 1
                idle.append(request)
        return scores, code

    def _compiled_for(self, use: Use) -> Compiled:
        self._repeats = self._repeats + 1 if use == self._last else 1
        self._last, (shape, crowded) = use, use
        if use not in self._compiled and self._repeats < SETTLED_AFTER:
            use = (), crowded
        elif use not in self._compiled and shape:
            self._compiled = {other: kept for other, kept in self._compiled.items() if other[0] in ((), shape)}
        if use not in self._compiled:
            self._compiled[use] = self._compile(use)
        return self._compiled[use]

    def _compile(self, use: Use) -> Compiled:
        options = self._options | (_SIDE_BY_SIDE if use[1] else {})
        if content := compiled_cache.recall(key := repr((self._identity, use, options))):
            with suppress(RuntimeError):  # OpenVINO 2025.1 cannot read back all that it writes.
                return self._core.import_model(io.BytesIO(content), "CPU", options), []
        _keep_sums_apart(model := self._core.read_model(self._graph))
        if use[0]:
            model.reshape(list(use[0]))
        compiled = self._core.compile_model(model, "CPU", options)
        with suppress(RuntimeError):
            compiled_cache.keep(key, compiled.export_model().getvalue())
        return compiled, []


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

"""INT8 as Q/DQ pairs round float weights, so that taking the pairs out gives the float graph back."""

import logging
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from hullspot.export.parity import Drift, Outputs
from hullspot.runtime.backends.contract import INPUT_NAME
from hullspot.runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend
from hullspot.runtime.backends.quiet import import_onnxruntime

_PAIR = ("QuantizeLinear", "DequantizeLinear")
_QUANTISED_PARTS = ("/backbone/", "/neck/")  # The head is cheap, and its outputs need their full precision.
_CALIBRATION_BATCH = 4


@dataclass(frozen=True)
class Tolerance:
    """The drift up to which INT8 was measured to cost under 0.01 AP."""

    scores: float = 0.02
    boxes: float = 0.04

    def share_used(self, drift: Drift) -> float:
        return max(drift.scores / self.scores, drift.boxes / self.boxes)


@dataclass(frozen=True, eq=False)
class Quantised:
    model: onnx.ModelProto
    drift: Drift
    float_blocks: tuple[str, ...]


def quantise(model: onnx.ModelProto, tiles: np.ndarray, reference: Outputs, tolerance: Tolerance) -> Quantised:
    """Calibrate on the tiles. While the result strays too far from `reference`, its worst block stays float."""
    full = _with_pairs(model, tiles)

    def attempt(float_blocks: Collection[str]) -> Quantised:
        candidate = without_pairs(full, float_blocks)
        outputs = OnnxRuntimeBackend(candidate.SerializeToString()).run(tiles)
        return Quantised(candidate, Drift.between(reference, outputs), tuple(float_blocks))

    best = attempt([])
    if tolerance.share_used(best.drift) > 1:
        blocks = list(dict.fromkeys(block_of(node) for node in model.graph.node if _is_quantised(node)))
        blocks.sort(key=lambda block: tolerance.share_used(attempt([block]).drift))
        for count in range(1, len(blocks) + 1):
            if tolerance.share_used((best := attempt(blocks[:count])).drift) <= 1:
                break
    return best


def block_of(node: onnx.NodeProto) -> str:
    """The block of layers that a node is in, such as `backbone/blocks.2.1` or `neck/mix_8`."""
    part, *modules, _ = node.name.strip("/").split("/") if node.name.count("/") > 1 else ("", "")
    numbered = [module for module in modules if module.startswith("blocks.")]
    return "/".join([part, *(numbered[-1:] or modules[:1])])


def without_pairs(model: onnx.ModelProto, blocks: Collection[str] | None = None) -> onnx.ModelProto:
    """A copy in which the nodes of these blocks, or of all, read unrounded tensors and weights."""
    model = onnx.load_model_from_string(model.SerializeToString())
    graph = model.graph
    before = {node.output[0]: node.input[0] for node in graph.node if node.op_type in _PAIR}
    for node in graph.node:
        if node.op_type not in _PAIR and (blocks is None or block_of(node) in blocks or not _is_quantised(node)):
            node.input[:] = [before[before[name]] if name in before else name for name in node.input]
    needed = {output.name for output in graph.output}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
    kept = [(graph.node, lambda node: needed.intersection(node.output))]
    kept += [(items, lambda item: item.name in needed) for items in (graph.initializer, graph.value_info)]
    for items, is_needed in kept:
        for index in reversed(range(len(items))):
            if not is_needed(items[index]):
                del items[index]
    return model


def _is_quantised(node: onnx.NodeProto) -> bool:
    return node.op_type in ("Conv", "Add", "Relu", "Resize") and node.name.startswith(_QUANTISED_PARTS)


class _Tiles:
    def __init__(self, tiles: np.ndarray) -> None:
        self._batches = iter(np.array_split(tiles, max(1, len(tiles) // _CALIBRATION_BATCH)))

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {INPUT_NAME: batch}


def _with_pairs(model: onnx.ModelProto, tiles: np.ndarray) -> onnx.ModelProto:
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_static

    with tempfile.TemporaryDirectory() as folder, _no_advice():
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            target,
            _Tiles(tiles),
            nodes_to_quantize=[node.name for node in model.graph.node if _is_quantised(node)],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # x86 without VNNI sums pairs of products in 16 bits, which 8-bit weights overflow.
            extra_options={"AddQDQPairToWeight": True, "QuantizeBias": False, "QDQKeepRemovableActivations": True},
        )
        return onnx.load(target)


@contextmanager
def _no_advice() -> Iterator[None]:
    """The quantiser logs advice to simplify the graph, which has been done."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(earlier)

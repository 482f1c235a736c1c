"""Half-precision arithmetic on the CPU.

Given an FP16 graph, ONNX Runtime computes runs of nodes in FP32, which hides overflow and cancellation. Here every
FP16 result is rounded, to infinity if it is too large. Only the sums inside one node are FP32, as on tensor cores.
"""

import copy
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from hullspot.export.graph_edits import set_nodes, tensors_of_type
from hullspot.export.half.convert import cast_node, set_cast_type
from hullspot.runtime.backends.contract import INPUT_NAME, OUTPUT_NAMES, Maps
from hullspot.runtime.backends.onnxruntime_cpu import open_session


class HalfSimulator:
    """A backend for a graph in FP16, FP32 or both. `watched` names inner tensors, for `inspect`."""

    def __init__(self, model: onnx.ModelProto, watched: Sequence[str] = ()) -> None:
        probe, given = _with_rounding(model), {output.name for output in model.graph.output}
        probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in watched if name not in given)
        self._watched = list(watched)
        self._session = open_session(probe.SerializeToString(), optimise=False)

    def run(self, batch: np.ndarray) -> Maps:
        by_tile = [self._session.run(OUTPUT_NAMES, {INPUT_NAME: tile[None]}) for tile in batch]
        scores, code = map(np.concatenate, zip(*by_tile, strict=True))
        return scores, code

    def inspect(self, tile: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._watched, self._session.run(self._watched, {INPUT_NAME: tile[None]}), strict=True))


def _with_rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    """An FP32 graph in which the tensors that were FP16 hold only FP16's values."""
    halves = tensors_of_type(model, TensorProto.FLOAT16)
    model = copy.deepcopy(model)
    graph, nodes = model.graph, []
    for item in graph.initializer:
        if item.name in halves:
            item.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(item).astype(np.float32), item.name))
    for node in graph.node:
        nodes.append(node)
        for place, name in enumerate(node.output):
            if name in halves:
                if node.op_type == "Cast":
                    set_cast_type(node, TensorProto.FLOAT)
                node.output[place] = f"{name}.exact"
                nodes.append(cast_node(f"{name}.exact", f"{name}.rounded", TensorProto.FLOAT16))
                nodes.append(cast_node(f"{name}.rounded", name, TensorProto.FLOAT))
    set_nodes(graph, nodes)
    del graph.value_info[:]
    return model

"""The second graph of a `--precise` model, with its weights stored in 8 bits."""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hullspot.export.graph_edits import add_constant, lift_constants, prune, set_nodes
from hullspot.export.half.convert import to_half
from hullspot.export.tensorrt.fixing import fix_shape
from hullspot.runtime.verifying import VERIFIER_SHAPE

_ZERO = 128  # OpenVINO is faster with unsigned weights.
_LARGE = 100_000  # weights. The final readers are smaller, and keep their precision.


def compress(model: onnx.ModelProto) -> None:
    """Only the weights are rounded: one step size for all of a transformer's activations loses too much."""
    lift_constants(graph := model.graph)
    weights, nodes = {item.name: item for item in graph.initializer if np.prod(item.dims) > _LARGE}, []
    for node in graph.node:
        if node.op_type not in ("Gemm", "MatMul") or (name := node.input[1]) not in weights:
            nodes.append(node)
            continue
        values = numpy_helper.to_array(weights[name])
        steps = np.maximum(np.abs(values).max(0) / 127, 1e-9)
        weights[name].CopyFrom(numpy_helper.from_array((np.round(values / steps) + _ZERO).astype(np.uint8), name))
        zeros = add_constant(graph, f"{name}.zero", np.full(len(steps), _ZERO, np.uint8))
        grid = add_constant(graph, f"{name}.step", steps), zeros
        nodes.append(helper.make_node("DequantizeLinear", [name, *grid], [f"{name}.float"], axis=1))
        # The runtimes have 8-bit kernels for MatMul, and none for Gemm.
        product = f"{name}.product" if node.input[2:] else node.output[0]
        nodes.append(helper.make_node("MatMul", [node.input[0], f"{name}.float"], [product]))
        nodes += [helper.make_node("Add", [product, bias], node.output) for bias in node.input[2:]]
    set_nodes(graph, nodes)
    prune(graph)


def verifier_engine_graph(model: onnx.ModelProto, half: bool) -> onnx.ModelProto:
    """As TensorRT is given it: with float weights, for one batch."""
    model = copy.deepcopy(model)
    graph = model.graph
    values = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            rounded, steps, zeros = (values[name].astype(np.float32) for name in node.input)
            add_constant(graph, node.output[0], (rounded - zeros) * steps)
    set_nodes(graph, [node for node in graph.node if node.op_type != "DequantizeLinear"])
    prune(graph)
    model = to_half(model, ()) if half else model
    fix_shape(model.graph, VERIFIER_SHAPE)
    return model

"""The nodes that stay FP32 in every model, for what they compute. A node goes by the name of its first output."""

from collections.abc import Collection

import onnx

from hullspot.export.graph_edits import makers_of
from hullspot.kernels.plugins import CORRELATION
from hullspot.runtime.backends.contract import INPUT_NAME

ASSIGNMENT_SCOPE = "/assignment/"
_LAYERS = {"Conv", "Gemm", "MatMul", CORRELATION}
_CAN_BE_HALF = _LAYERS | {
    *("Add", "Sub", "Mul", "Relu", "LeakyRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Softmax"),
    *("AveragePool", "GlobalAveragePool", "MaxPool", "ReduceMean", "Resize"),
    *("Concat", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}


def half_nodes(graph: onnx.GraphProto, floats: Collection[str]) -> set[str]:
    """Those that may compute in FP16. `floats` names the graph's float tensors."""
    able = {
        node.output[0]
        for node in graph.node
        if node.output[0] in floats and (node.op_type in _CAN_BE_HALF or INPUT_NAME in node.input)
    }
    return able - _coordinates(graph, floats) - _assignments(graph, floats)


def _coordinates(graph: onnx.GraphProto, floats: Collection[str]) -> set[str]:
    """All between the last layers and a result or a sampling grid. FP16 steps by a whole pixel from 1024."""
    wanted = {output.name for output in graph.output}
    makers = makers_of(graph)
    kept = {makers[name].output[0] for name in wanted}
    for node in reversed(graph.node):
        if node.op_type == "GridSample":
            wanted.add(node.input[1])
        elif node.op_type not in _LAYERS and (node.op_type == "TopK" or wanted.intersection(node.output)):
            kept.add(node.output[0])
            wanted.update(name for name in node.input if name in floats)
    return kept


def _assignments(graph: onnx.GraphProto, floats: Collection[str]) -> set[str]:
    """A GCU's distances, and its sums up to the next layer. Both cancel, and the sums grow with the tile."""
    kept: set[str] = set()
    for node in graph.node:
        if ASSIGNMENT_SCOPE in node.name or (node.op_type not in _LAYERS and kept.intersection(node.input)):
            kept.update(name for name in node.output if name in floats)
    return kept

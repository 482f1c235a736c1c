"""Writing FP16 into a graph as types and casts, which a strongly typed TensorRT network obeys."""

import copy
from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hullspot.export.graph_edits import add_constant, lift_constants, prune, set_nodes, tensors_of_type
from hullspot.export.half.rules import half_nodes
from hullspot.kernels.plugins import ASSIGNMENT, CORRELATION

_FIRST_INPUT_ONLY = ("Resize", CORRELATION)  # Their other inputs are FP32 in either precision.
_TAKES_EITHER = ("Shape", ASSIGNMENT)  # as its first input


def to_half(model: onnx.ModelProto, fp32: Collection[str]) -> onnx.ModelProto:
    """A copy in FP16, but for the nodes that the rules or `fp32` keep. Its inputs and outputs keep their types."""
    model = copy.deepcopy(model)
    graph = model.graph
    lift_constants(graph)
    floats = tensors_of_type(model, TensorProto.FLOAT)
    halved, tensors = half_nodes(graph, floats).difference(fp32), _Tensors(graph)
    for node in graph.node:
        half = node.output[0] in halved
        for place, name in enumerate(node.input):
            if name in floats and (place or node.op_type not in _TAKES_EITHER):
                node.input[place] = tensors.typed(name, half and not (place and node.op_type in _FIRST_INPUT_ONLY))
        tensors.nodes.append(node)
        if half:
            tensors.halves.update(node.output)
            if node.op_type == "Cast":
                set_cast_type(node, TensorProto.FLOAT16)
    set_nodes(graph, tensors.nodes)
    prune(graph)
    return model


def set_cast_type(cast: onnx.NodeProto, element: int) -> None:
    next(attribute for attribute in cast.attribute if attribute.name == "to").i = element


def cast_node(source: str, target: str, element: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], f"{target}.cast_{element}", to=element)


class _Tensors:
    """Gives each float tensor in either type. A tensor keeps its name, and its other form is made once."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.halves: set[str] = set()
        self._graph, self._weights = graph, {item.name: item for item in graph.initializer}
        self._made: set[str] = set()

    def typed(self, name: str, half: bool) -> str:
        if half == (name in self.halves):
            return name
        other = f"{name}.fp16" if half else f"{name}.fp32"
        if other not in self._made:
            self._made.add(other)
            if name in self._weights:
                with np.errstate(over="ignore"):  # The check of the graph finds the infinities.
                    add_constant(self._graph, other, numpy_helper.to_array(self._weights[name]).astype(np.float16))
            else:
                self.nodes.append(cast_node(name, other, TensorProto.FLOAT16 if half else TensorProto.FLOAT))
        return other

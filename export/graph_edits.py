"""Small edits and look-ups on an ONNX graph."""

import copy
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import numpy_helper


def set_nodes(graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto]) -> None:
    nodes = copy.deepcopy(list(nodes))
    del graph.node[:]
    graph.node.extend(nodes)


def add_constant(graph: onnx.GraphProto, name: str, value: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(value, name))
    return name


def lift_constants(graph: onnx.GraphProto) -> None:
    """Turn Constant nodes into initializers."""
    kept = []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            add_constant(graph, node.output[0], numpy_helper.to_array(node.attribute[0].t))
        else:
            kept.append(node)
    set_nodes(graph, kept)


def prune(graph: onnx.GraphProto) -> None:
    """Drop the nodes and initializers that no output needs, and the notes on inner tensors' types and shapes."""
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    set_nodes(graph, reversed(kept))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
    del graph.value_info[:]


def tensors_of_type(model: onnx.ModelProto, element: int) -> set[str]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    described = (*graph.input, *graph.value_info, *graph.output)
    return {one.name for one in described if one.type.tensor_type.elem_type == element} | {
        one.name for one in graph.initializer if one.data_type == element
    }


def makers_of(graph: onnx.GraphProto) -> dict[str, onnx.NodeProto]:
    return {name: node for node in graph.node for name in node.output}

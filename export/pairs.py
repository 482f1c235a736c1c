"""INT8 as Q/DQ pairs round float weights, so that taking the pairs out gives the float graph back."""

import copy
from collections.abc import Collection, Mapping

import numpy as np
import onnx
from onnx import helper

from hullspot.export.graph_edits import add_constant, set_nodes
from hullspot.export.grids import Grid
from hullspot.runtime.model_file import CHECKSUM_KEY

CLASS_LAYER = "/classes/"  # Its logits need full precision, and are never rounded.
_PAIR = ("QuantizeLinear", "DequantizeLinear")


def with_pairs(model: onnx.ModelProto, nodes: Collection[str], grids: Mapping[str, Grid]) -> onnx.ModelProto:
    """A copy in which the named nodes compute in INT8. `grids` covers their weights and `rounded_tensors`."""
    model = copy.deepcopy(model)
    graph = model.graph
    rounded, ordered = set(rounded_tensors(graph, nodes)), []
    for node in graph.node:
        if node.op_type == "Conv" and node.name in nodes:
            ordered += _pair(graph, node.input[1], *grids[node.input[1]])
            node.input[1] += ".rounded"
        if node.op_type != "Shape":
            node.input[:] = [f"{name}.rounded" if name in rounded else name for name in node.input]
        ordered.append(node)
        for name in rounded.intersection(node.output):
            ordered += _pair(graph, name, *grids[name])
    set_nodes(graph, ordered)
    return model


def without_pairs(model: onnx.ModelProto) -> onnx.ModelProto:
    """The float graph."""
    model = copy.deepcopy(model)
    graph = model.graph
    before = {node.output[0]: node.input[0] for node in graph.node if node.op_type in _PAIR}
    grids = {name for node in graph.node if node.op_type in _PAIR for name in node.input[1:]}
    for node in (kept := [node for node in graph.node if node.op_type not in _PAIR]):
        node.input[:] = [before[before[name]] if name in before else name for name in node.input]
    set_nodes(graph, kept)
    for item in [item for item in graph.initializer if item.name in grids]:
        graph.initializer.remove(item)
    helper.set_model_props(model, {one.key: one.value for one in model.metadata_props if one.key != CHECKSUM_KEY})
    return model


def rounded_tensors(graph: onnx.GraphProto, nodes: Collection[str]) -> list[str]:
    """What the named nodes read and write. Where a ReLU follows a node, its result is rounded instead."""
    after_relu = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Relu"}
    chosen = [node for node in graph.node if node.name in nodes]
    read = [name for node in chosen for name in node.input[: 2 if node.op_type == "Add" else 1]]
    written = [node.output[0] for node in chosen if not node.name.startswith(CLASS_LAYER)]
    return list(dict.fromkeys([*read, *(after_relu.get(name, name) for name in written)]))


def _pair(graph: onnx.GraphProto, name: str, step: np.ndarray, zero: np.ndarray) -> list[onnx.NodeProto]:
    grid = add_constant(graph, f"{name}.step", step.astype(np.float32)), add_constant(graph, f"{name}.zero", zero)
    return [
        helper.make_node(_PAIR[0], [name, *grid], [f"{name}.int8"], f"{name}.quantise", axis=0),
        helper.make_node(_PAIR[1], [f"{name}.int8", *grid], [f"{name}.rounded"], f"{name}.dequantise", axis=0),
    ]

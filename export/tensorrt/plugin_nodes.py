"""Putting our plugins in place of the standard ops that say the same."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hullspot.core.errors import HullspotError
from hullspot.export.graph_edits import add_constant, lift_constants, makers_of, prune, set_nodes
from hullspot.export.half.rules import ASSIGNMENT_SCOPE
from hullspot.kernels.plugins import ASSIGNMENT, CORRELATION, NAMESPACE, VERSION
from hullspot.runtime.model_file import PLUGIN_DOMAIN

_CORRELATION_SCOPE = "/correlation/"
_ROUNDING = 1e-5
Weights = Mapping[str, np.ndarray]


def use_plugins(model: onnx.ModelProto, classes: int) -> None:
    """Change the float graph in place."""
    graph = model.graph
    lift_constants(graph)
    weights = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    instead: dict[str, list[onnx.NodeProto]] = {}  # by the first output of the node that goes
    for node in graph.node:
        # With kernels of 1 x 1 the folded convolution is already the least work.
        if node.op_type == "Conv" and _CORRELATION_SCOPE in node.name and weights[node.input[1]].shape[-1] > 1:
            instead[node.output[0]] = [_correlation(graph, node, weights, classes)]
        elif node.op_type == "MatMul" and ASSIGNMENT_SCOPE in node.name:
            instead |= _assignment(graph, node, weights)
    set_nodes(graph, [new for node in graph.node for new in instead.get(node.output[0], [node])])
    prune(graph)
    plugins = [node for node in graph.node if node.domain == PLUGIN_DOMAIN]
    if plugins:
        model.opset_import.append(helper.make_opsetid(PLUGIN_DOMAIN, 1))
        names = [name for node in plugins for name in node.output]
        graph.value_info.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)


def _correlation(graph: onnx.GraphProto, conv: onnx.NodeProto, weights: Weights, classes: int) -> onnx.NodeProto:
    """For each channel the dense kernel is the outer product of the head's weights and the classes' supports."""
    dense, bias = (weights[name] for name in conv.input[1:])
    _, channels, side, _ = dense.shape
    by_channel = dense.reshape(classes, -1, channels, side**2).transpose(2, 1, 0, 3)
    products = by_channel.reshape(channels, -1, classes * side**2)
    left, sizes, right = np.linalg.svd(products.astype(np.float64), full_matrices=False)
    biases = bias.reshape(classes, -1)
    if sizes[:, 1:].max(initial=0) > _ROUNDING * sizes.max() or (biases != biases[0]).any():
        raise HullspotError(f"{conv.name} is not a support correlation with a shared head. Export without --plugins.")
    constants = {
        "supports": right[:, 0].reshape(channels, classes, side, side).swapaxes(0, 1),
        "weight": (left[:, :, 0] * sizes[:, :1]).T,
        "bias": biases[0],
    }
    return _plugin(graph, CORRELATION, conv.name, conv.input[0], constants, conv.output)


def _assignment(graph: onnx.GraphProto, sums: onnx.NodeProto, weights: Weights) -> dict[str, list[onnx.NodeProto]]:
    """The logits are a convolution on x² with -1 / (2 sigma²), plus one on x with centre / sigma²."""
    scope, makers, q = sums.name.rpartition("/")[0], makers_of(graph), sums.input[0]
    nodes = [node for node in graph.node if node.name.startswith(f"{scope}/")]
    (masses,) = (node for node in nodes if node.op_type == "ReduceSum" and node.input[0] == q)
    convs = (node for node in nodes if node.op_type == "Conv")
    square, linear = sorted(convs, key=lambda conv: makers[conv.input[0]] not in nodes)
    precision = -2 * weights[square.input[1]][..., 0, 0].astype(np.float64)
    constants = {"centres": weights[linear.input[1]][..., 0, 0] / precision, "sigma": precision**-0.5}
    outputs = [q, *sums.output, *masses.output]
    plugin = _plugin(graph, ASSIGNMENT, f"{scope}/plugin", linear.input[0], constants, outputs)
    after = []
    if all(attribute.i for attribute in masses.attribute if attribute.name == "keepdims"):
        plugin.output[2] = f"{scope}/masses"
        axes = add_constant(graph, f"{scope}/last_axis", np.array([2]))
        after.append(helper.make_node("Unsqueeze", [plugin.output[2], axes], masses.output, f"{scope}/keep_axis"))
    return {q: [plugin], sums.output[0]: [], masses.output[0]: after}


def _plugin(
    graph: onnx.GraphProto, op: str, name: str, features: str, constants: Weights, outputs: Sequence[str]
) -> onnx.NodeProto:
    inputs = [add_constant(graph, f"{name}.{key}", value.astype(np.float32)) for key, value in constants.items()]
    return helper.make_node(
        op, [features, *inputs], outputs, name, domain=PLUGIN_DOMAIN, plugin_namespace=NAMESPACE, plugin_version=VERSION
    )

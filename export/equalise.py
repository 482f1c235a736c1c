"""Levelling the channels of each tensor before INT8, which gives them all one step size.

A channel is divided in the convolutions that make it and multiplied in those that read it, so that activations and
weights share the difficulty (Xiao et al., 2023). The float results do not change.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import numpy_helper

from hullspot.export.activity import measure_activity

_TRANSPARENT = {"Relu": 1, "Resize": 1, "Add": 2}  # A factor passes through so many of the first inputs of these.
_FAINTEST = 0.3  # of the median channel. A fainter one may only have been idle on the tiles.


@dataclass
class _Stream:
    """Tensors whose channels can only be scaled together, such as those along a residual path."""

    makers: list[onnx.NodeProto] = field(default_factory=list)
    readers: list[onnx.NodeProto] = field(default_factory=list)
    tensors: list[str] = field(default_factory=list)


def equalise(model: onnx.ModelProto, tiles: np.ndarray) -> None:
    """Rescale the model's weights in place."""
    streams = _streams(model.graph)
    seen = measure_activity(model, [name for stream in streams for name in stream.tensors], tiles)
    weights = {item.name: numpy_helper.to_array(item).copy() for item in model.graph.initializer}
    for stream in streams:
        activity = _relative(np.max([(-seen[name].low, seen[name].high) for name in stream.tensors], (0, 1)))
        kernels = [weights[node.input[1]] for node in stream.readers]
        # A depth-wise reader has a step size for each channel, and takes any factor for free.
        dense = [_input_weights(kernel) for kernel in kernels if kernel.shape[1] > 1]
        factors = np.sqrt(activity / _relative(np.max(dense, 0))) if dense else activity
        for node in stream.makers:
            weights[node.input[1]] /= factors[:, None, None, None]
            weights[node.input[2]] /= factors
        for kernel in kernels:
            kernel *= factors[:, None, None] if kernel.shape[1] > 1 else factors[:, None, None, None]
    for item in model.graph.initializer:
        item.CopyFrom(numpy_helper.from_array(weights[item.name], item.name))


def _input_weights(kernel: np.ndarray) -> np.ndarray:
    """How much of its filters' ranges each input channel takes up."""
    size = np.abs(kernel).max((2, 3))
    return np.sqrt(np.square(size / size.max(1, keepdims=True).clip(1e-12)).mean(0))


def _relative(values: np.ndarray) -> np.ndarray:
    typical = np.median(values[values > 0]) if values.any() else 1
    return np.maximum(values / typical, _FAINTEST)


def _streams(graph: onnx.GraphProto) -> list[_Stream]:
    """The streams that only convolutions with weights of their own make and read."""
    root: dict[str, str] = {}

    def find(name: str) -> str:
        return find(root[name]) if name in root else name

    for node in graph.node:
        for name in node.input[: _TRANSPARENT.get(node.op_type, 0)]:
            if find(name) != node.output[0]:
                root[find(name)] = node.output[0]
    uses = Counter(name for node in graph.node for name in node.input)
    streams: dict[str, _Stream] = defaultdict(_Stream)
    fixed = {find(item.name) for item in (*graph.input, *graph.output, *graph.initializer)}
    for node in graph.node:
        if node.op_type == "Conv" and [uses[name] for name in node.input[1:]] == [1, 1]:
            streams[find(node.input[0])].readers.append(node)
            streams[find(node.input[0])].tensors.append(node.input[0])
            streams[find(node.output[0])].makers.append(node)
        elif node.op_type not in (*_TRANSPARENT, "Shape"):
            fixed.update(map(find, (*node.input, *node.output)))
    return [stream for name, stream in streams.items() if name not in fixed and stream.makers and stream.readers]

"""Fixing a graph's input shape, and having it pick its own best cells."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from hullspot.core.box_code import CODE_SIZE
from hullspot.export.graph_edits import add_constant
from hullspot.runtime.backends.contract import OUTPUT_NAMES
from hullspot.runtime.backends.fixed_shape import InputShape
from hullspot.runtime.backends.tensorrt.candidates import CANDIDATES_NAME

_CANDIDATES = 1024
_FINEST_STRIDE = 8


def fix_shape(graph: onnx.GraphProto, shape: InputShape) -> None:
    for dim, size in zip(graph.input[0].type.tensor_type.shape.dim, shape.dims, strict=True):
        dim.dim_value = size
    del graph.value_info[:]


def add_candidates(graph: onnx.GraphProto, shape: InputShape, classes: int) -> None:
    """Add the output that runtime/backends/tensorrt/candidates.py reads."""
    count = min(_CANDIDATES, shape.width * shape.height // _FINEST_STRIDE**2)

    def add(op: str, *inputs: str | list[int], outputs: int = 1, **attributes: Any) -> str:
        name = f"/{CANDIDATES_NAME}/{op}_{len(graph.node)}"
        names = [
            one if isinstance(one, str) else add_constant(graph, f"{name}.{place}", np.array(one, np.int64))
            for place, one in enumerate(inputs)
        ]
        results = [f"{name}_output_{place}" for place in range(outputs)]
        graph.node.append(helper.make_node(op, names, results, name, **attributes))
        return results[-1]

    scores, code = (add("Reshape", name, [0, 0, -1]) for name in OUTPUT_NAMES)
    cells = add("TopK", add("ReduceMax", scores, axes=[1]), [count], outputs=2, axis=2)
    picked = [
        add("GatherElements", values, add("Expand", cells, [shape.batch, channels, count]), axis=2)
        for values, channels in ((scores, classes), (code, CODE_SIZE))
    ]
    add("Concat", add("Cast", cells, to=TensorProto.FLOAT), *picked, axis=1)
    graph.node[-1].output[0] = CANDIDATES_NAME
    dims = (shape.batch, 1 + classes + CODE_SIZE, count)
    graph.output.append(helper.make_tensor_value_info(CANDIDATES_NAME, TensorProto.FLOAT, dims))

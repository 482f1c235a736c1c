"""The graph that TensorRT is given."""

import copy

import onnx

from hullspot.export.half.convert import to_half
from hullspot.export.half.plan import HalfPlan
from hullspot.export.tensorrt.fixing import add_candidates, fix_shape
from hullspot.export.tensorrt.plugin_nodes import use_plugins
from hullspot.runtime.backends.fixed_shape import InputShape


def engine_graph(
    model: onnx.ModelProto, classes: int, shape: InputShape, half: HalfPlan | None, plugins: bool
) -> onnx.ModelProto:
    """From a float graph. Without a plan for FP16, it stays FP32."""
    model = copy.deepcopy(model)
    if plugins:
        use_plugins(model, classes)
    if half:
        model = to_half(model, half.fp32)
    fix_shape(model.graph, shape)
    add_candidates(model.graph, shape, classes)
    return model

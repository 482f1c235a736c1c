"""The kernels as TensorRT plugins. Their constants are inputs, so a plugin has no state to store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from hullspot.kernels import correlation, gcu
from hullspot.kernels.launching import Launch, launch

NAMESPACE, VERSION = "hullspot", "1"
CORRELATION, ASSIGNMENT = "SupportCorrelation", "GcuAssignment"


@dataclass(frozen=True)
class _Operator:
    """The features come first, in FP16 or FP32. All other inputs are FP32."""

    name: str
    plan: Callable[..., list[Launch]]
    result_shapes: Callable[[list[list[Any]]], Sequence[Sequence[Any]]]
    results: int
    keeps_type: bool  # Its results have the features' type, and are otherwise FP32.
    workspace_floats: Callable[[Sequence[int]], int] | None = None


def _correlation_shapes(shapes: list[list[int]]) -> list[tuple[int, ...]]:
    features, supports, weight, _ = shapes
    return [(features[0], supports[0] * weight[0], *features[2:])]


_OPERATORS = (
    _Operator(CORRELATION, correlation.plan_correlate_with_head, _correlation_shapes, 1, True),
    _Operator(ASSIGNMENT, gcu.plan_assign_vertices, lambda s: gcu.result_shapes(s[0]), 3, False, gcu.workspace_floats),
)


@cache
def register_plugins(trt: ModuleType) -> list[Any]:
    """Do this before parsing a graph or loading an engine. The registry owns no creator: the cache keeps them."""
    creators = [_creator(trt, operator) for operator in _OPERATORS]
    for creator in creators:
        trt.get_plugin_registry().register_creator(creator, NAMESPACE)
    return creators


def _creator(trt: Any, operator: _Operator) -> Any:
    plugin = _plugin_class(trt, operator)

    class Creator(trt.IPluginCreatorV3One):
        def __init__(self) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_namespace, self.plugin_version = operator.name, NAMESPACE, VERSION
            self.field_names = trt.PluginFieldCollection([])

        def create_plugin(self, name: str, fields: Any, phase: Any) -> Any:
            return plugin()

    return Creator()


def _plugin_class(trt: Any, operator: _Operator) -> type:
    class Plugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
        def __init__(self) -> None:
            trt.IPluginV3.__init__(self)
            trt.IPluginV3OneCore.__init__(self)
            trt.IPluginV3OneBuild.__init__(self)
            trt.IPluginV3OneRuntime.__init__(self)
            self.plugin_name, self.plugin_namespace, self.plugin_version = operator.name, NAMESPACE, VERSION
            self.num_outputs = operator.results
            self._fields = trt.PluginFieldCollection([])  # Some of TensorRT 10 keeps only a pointer to it.

        def get_capability_interface(self, kind: Any) -> Any:
            return self

        def get_output_data_types(self, input_types: list[Any]) -> list[Any]:
            return [input_types[0] if operator.keeps_type else trt.float32] * operator.results

        def get_output_shapes(self, inputs: list[Any], shape_inputs: list[Any], builder: Any) -> list[Any]:
            shapes = [[_Size(trt, builder, dims[axis]) for axis in range(len(dims))] for dims in inputs]
            return [_expressions(trt, builder, shape) for shape in operator.result_shapes(shapes)]

        def supports_format_combination(self, position: int, tensors: list[Any], input_count: int) -> bool:
            tensor, features = tensors[position].desc, tensors[0].desc
            follows = position == 0 or (position >= input_count and operator.keeps_type)
            return (
                tensor.format == trt.TensorFormat.LINEAR
                and features.type in (trt.float16, trt.float32)
                and tensor.type == (features.type if follows else trt.float32)
            )

        def get_workspace_size(self, inputs: list[Any], outputs: list[Any]) -> int:
            return 4 * operator.workspace_floats(tuple(inputs[0].max)) if operator.workspace_floats else 0

        def enqueue(
            self, described: list[Any], _: list[Any], inputs: list[int], outputs: list[int], workspace: int, stream: int
        ) -> None:
            addresses = [*inputs, *outputs, *([workspace] if operator.workspace_floats else [])]
            shapes = [tuple(tensor.dims) for tensor in described]
            launch(operator.plan(addresses, shapes, described[0].type == trt.float16), stream)

        def get_fields_to_serialize(self) -> Any:
            return self._fields

        def clone(self) -> Any:
            return Plugin()

        def attach_to_context(self, context: Any) -> Any:
            return Plugin()

        def configure_plugin(self, inputs: list[Any], outputs: list[Any]) -> None:
            pass

        def on_shape_change(self, inputs: list[Any], outputs: list[Any]) -> None:
            pass

        def set_tactic(self, tactic: int) -> None:
            pass

    return Plugin


@dataclass(frozen=True)
class _Size:
    """One of TensorRT's expressions for a size, which can be multiplied like a number."""

    trt: Any
    builder: Any
    expression: Any

    def __mul__(self, other: "_Size") -> "_Size":
        product = self.builder.operation(self.trt.DimensionOperation.PROD, self.expression, other.expression)
        return _Size(self.trt, self.builder, product)


def _expressions(trt: Any, builder: Any, shape: Sequence[_Size | int]) -> Any:
    dims = trt.DimsExprs(len(shape))
    for axis, size in enumerate(shape):
        dims[axis] = size.expression if isinstance(size, _Size) else builder.constant(size)
    return dims

"""A folded model as a simplified ONNX graph that takes any batch and tile size."""

import io
import warnings

import onnx
import torch

from hullspot.runtime.backends.contract import INPUT_NAME, OUTPUT_NAMES
from hullspot.runtime.backends.quiet import import_onnxruntime

Axes = dict[int, str]
_OPSET = 17  # read by TensorRT 8.6 and later


def to_onnx(folded: torch.nn.Module) -> onnx.ModelProto:
    axes = {name: {0: "batch", 2: "rows", 3: "columns"} for name in OUTPUT_NAMES}
    return traced(folded, (64, 64), {0: "batch", 1: "height", 2: "width"}, axes)


def traced(model: torch.nn.Module, size: tuple[int, int], free: Axes, outputs: dict[str, Axes]) -> onnx.ModelProto:
    """For uint8 pixels of this height and width. `free` and `outputs` name the axes that may have any size."""
    content = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor alone would take most of the time of `teach --quick`.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (torch.zeros(1, *size, 3, dtype=torch.uint8),),
            content,  # type: ignore[arg-type]
            input_names=[INPUT_NAME],
            output_names=list(outputs),
            dynamic_axes={INPUT_NAME: free, **outputs},
            opset_version=_OPSET,
            dynamo=False,
        )
    import_onnxruntime()  # before onnxsim does so
    import onnxsim

    simplified, _ = onnxsim.simplify(onnx.load_model_from_string(content.getvalue()))
    return simplified

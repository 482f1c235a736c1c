"""The chain from a trained model to the deployed graph, each link checked against the one before."""

from dataclasses import dataclass

import numpy as np
import torch

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ModelInfo
from hullspot.export.equalise import equalise
from hullspot.export.fold import fold
from hullspot.export.half.plan import HalfPlan
from hullspot.export.half.search import plan_half
from hullspot.export.int8 import Quantised, Tolerance, quantise
from hullspot.export.onnx_writer import to_onnx, traced
from hullspot.export.parity import check_exact
from hullspot.export.verifier import compress
from hullspot.runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend
from hullspot.runtime.model_file import model_bytes
from hullspot.runtime.verifying import VERIFIER_OUTPUTS, VERIFIER_SHAPE
from hullspot.train.model.presets import Model
from hullspot.train.teaching.verifier import Verifier
from hullspot.train.torch_backend import TorchBackend

_SECOND_DRIFT = 0.25  # Rounding its weights moves a chance by a few hundredths.


@dataclass(frozen=True, eq=False)
class Deployed:
    int8: Quantised
    fold_error: float
    onnx_error: float
    half: HalfPlan
    verifier: bytes

    @property
    def precision(self) -> str:
        return "int8" if any(node.op_type == "QuantizeLinear" for node in self.int8.model.graph.node) else "fp32"

    def __str__(self) -> str:
        kept = f"; left in float: {', '.join(self.int8.float_blocks)}" if self.int8.float_blocks else ""
        return (
            f"The fold is exact within {self.fold_error:.0e}, and ONNX within {self.onnx_error:.0e}. "
            f"INT8 moves scores by {self.int8.drift.scores:.3f}{kept}."
        )

    def graph(self, info: ModelInfo) -> bytes:
        """The model file."""
        return model_bytes(self.int8.model, info.as_metadata() | self.half.as_metadata(), self.verifier)


def deploy(model: Model, tiles: np.ndarray, verifier: Verifier | None = None) -> Deployed:
    """Fold, export and quantise. `tiles` [N, H, W, 3] are the user's pixels, for calibration and for the checks."""
    folded = fold(model)
    folded_outputs = TorchBackend(folded).run(tiles)
    # On the CPU, because a GPU's TF32 convolutions differ by more than the limit.
    fold_error = check_exact("the fold", TorchBackend(model.cpu()).run(tiles), folded_outputs)
    graph = to_onnx(folded)
    equalise(graph, tiles)
    onnx_outputs = OnnxRuntimeBackend(graph.SerializeToString()).run(tiles)
    onnx_error = check_exact("the ONNX export", folded_outputs, onnx_outputs)
    int8 = quantise(graph, tiles, onnx_outputs, Tolerance())
    second = _second_graph(verifier) if verifier else b""
    return Deployed(int8, fold_error, onnx_error, plan_half(graph, tiles), second)


@torch.no_grad()
def _second_graph(verifier: Verifier) -> bytes:
    _, height, width, _ = VERIFIER_SHAPE.dims
    graph = traced(verifier, (height, width), {0: "batch"}, {name: {0: "batch"} for name in VERIFIER_OUTPUTS})
    compress(graph)
    content, sample = graph.SerializeToString(), verifier.sample
    pairs = zip(verifier(torch.tensor(sample)), OnnxRuntimeBackend(content).run(sample), strict=True)
    if not (drift := max(np.abs(exact.numpy() - rounded).max() for exact, rounded in pairs)) <= _SECOND_DRIFT:
        raise HullspotError(f"the export changed the second graph's chances by {drift:.2g}. Teach without --precise.")
    return content

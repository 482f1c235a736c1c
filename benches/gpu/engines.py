"""Full-size FP16 engines, with and without plugins: from pixels on the host to maps on the host."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from benches.gpu.presets import CLASSES, GOALS, SIDES_PX
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.export.fold import fold
from hullspot.export.half.plan import HalfPlan
from hullspot.export.onnx_writer import to_onnx
from hullspot.export.parity import Drift
from hullspot.runtime.backends.feeding import run_tiles
from hullspot.runtime.backends.opening import open_model
from hullspot.train.model.design import Design
from hullspot.train.model.presets import Model, build_model
from hullspot.train.torch_backend import TorchBackend
from hullspot.workflows.exporting import export_model

_TILES, _FLOOR = 200, 0.5


def write_untrained(model: Model, classes: int, path: Path) -> Path:
    """As a model file in which only the rules keep nodes in FP32, as they do in most taught models."""
    graph = to_onnx(fold(model))
    taught = tuple(ClassInfo(f"class {index}", _FLOOR, False, (20, 60)) for index in range(classes))
    metadata = ModelInfo(taught, 1.0, model.design.arch).as_metadata() | HalfPlan((), 0, 0, 0).as_metadata()
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, path)
    return path


def row(model: Model, source: Path, plugins: bool) -> str:
    side, engine = SIDES_PX[model.design.arch], source.with_suffix(".engine")
    export_model(source, engine, tile=side, plugins=plugins)
    runner = open_model(engine, "auto", None).runner
    tile = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    drift = Drift.between(TorchBackend(model).run(tile[None]), runner.run(tile[None]))

    def ms(count: int) -> float:
        start = time.perf_counter()
        for _ in run_tiles(runner, enumerate([tile] * count), _FLOOR):
            pass
        return 1000 * (time.perf_counter() - start) / count

    return f"{statistics.median(ms(1) for _ in range(_TILES)):.2f} | {ms(_TILES):.2f} | {drift.scores:.4f}"


def main() -> None:
    print(f"Untrained weights, {CLASSES} classes, ms for each tile. The drift is that of the scores, from FP32.\n")
    print("| preset | plugins | alone | in a stream | drift | goal |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for arch in SIDES_PX:
            model = build_model(Design(arch, narrow=arch == "edge"), CLASSES).eval()
            source = write_untrained(model, CLASSES, Path(folder) / f"{arch}.onnx")
            for plugins in (False,) if arch == "edge" else (False, True):
                print(f"| {arch} | {plugins} | {row(model, source, plugins)} | {GOALS[arch]} |", flush=True)


if __name__ == "__main__":
    main()

"""What FP16 costs in AP: an engine's graph under half-precision arithmetic on the CPU, against FP32.

python -m benches.half MODEL LABELS [--images DIR] [--tile 1280]

With --tile, both graphs also get the padding of an engine.
"""

import argparse
from pathlib import Path

from hullspot.export.half.convert import to_half
from hullspot.export.half.plan import HalfPlan
from hullspot.export.half.simulate import HalfSimulator
from hullspot.export.pairs import without_pairs
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import evaluate
from hullspot.labels.scoring.tally import MIN_SCORE
from hullspot.runtime.backends.fixed_shape import InputShape, Padding
from hullspot.runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend
from hullspot.runtime.model_file import read_model
from hullspot.runtime.pipeline import DetectSettings, Pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--images", type=Path)
    parser.add_argument("--tile", type=int)
    arguments = parser.parse_args()
    file = read_model(arguments.model)
    model, info = file.model, file.info
    floats, plan, side = without_pairs(model), HalfPlan.stored_in(model), arguments.tile
    labels = read_labels(arguments.labels, arguments.images)
    print(plan)
    forms = {
        "FP32": OnnxRuntimeBackend(floats.SerializeToString(), 1),
        "FP16": HalfSimulator(to_half(floats, plan.fp32)),
    }
    for name, backend in forms.items():
        runner = Padding(backend, InputShape(1, side, side)) if side else backend
        scores = evaluate(Pipeline(runner, info, DetectSettings(MIN_SCORE), side and (side, side)), labels).as_dict()
        print(f"{name}: AP50 {scores['ap50']:.4f}, AP50:95 {scores['ap50_95']:.4f}", flush=True)


if __name__ == "__main__":
    main()

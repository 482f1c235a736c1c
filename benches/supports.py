"""Whether the supports matter: the starter's base AP from encoded supports alone, rightly and wrongly labelled.

python -m benches.supports --data DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from hullspot.labels.evaluation import evaluate
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring import MIN_SCORE
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.train.classes import describe_classes, scale_of
from hullspot.train.teaching.lesson import read_lesson
from hullspot.train.teaching.survey import encode_shots
from hullspot.train.torch_backend import TorchBackend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    base, held_out = (
        read_labels(arguments.data / f"tasks/nwpu/{name}.json", arguments.data) for name in ("base", arguments.split)
    )
    starter = Checkpoint.load(STARTER)
    model, info = starter.model, replace(starter.info, classes=describe_classes([base]), scale=scale_of(base))
    lesson = read_lesson(base, [], info, exhaustive=True, most_backgrounds=0)
    scores: dict[str, list[float]] = {"right": [], "mislabelled": []}
    for draw in range(3):
        prototypes = encode_shots(model, lesson, np.random.default_rng(draw))
        for name, shift in (("right", 0), ("mislabelled", draw + 1)):
            model.know(model.support(prototypes.roll(shift, 0)))
            scores[name].append(evaluate(Pipeline(TorchBackend(model), info, DetectSettings(MIN_SCORE)), held_out).ap50)
    for name, values in scores.items():
        print(f"{name} supports: AP50 {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    main()

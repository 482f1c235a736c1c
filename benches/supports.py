"""Whether the supports matter: a base model's AP from encoded supports alone, rightly and wrongly labelled.

python -m benches.supports --data DIR [--base CHECKPOINT]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from hullspot.labels.reading import read_labels
from hullspot.train.base import score_model
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.train.classes import describe_classes, scale_of
from hullspot.train.data.scenes import examples_by_class
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.scale_head import Supports
from hullspot.train.papers.encoding import encode_classes
from hullspot.train.teaching.lesson import read_lesson
from hullspot.train.teaching.survey import encode_shots
from hullspot.train.teaching.syllabus import Syllabus


def support_scores(path: Path, data: Path, split: str, draw: int) -> list[float]:
    """AP50 on NWPU's base classes with the right supports, and with each class given another's."""
    base, held_out = (read_labels(data / f"tasks/nwpu/{name}.json", data) for name in ("base", split))
    checkpoint = Checkpoint.load(path)
    model, info = checkpoint.model, replace(checkpoint.info, classes=describe_classes([base]), scale=scale_of(base))
    lesson, scores = read_lesson(Syllabus(info, base), exhaustive=True, most_backgrounds=256), []
    for shift in (0, draw + 1):
        if isinstance(model, PaperDetector):
            examples = examples_by_class(lesson.scenes, len(info.classes))
            known = encode_classes(model, examples)
            model.know([Supports(level.kernels.roll(shift, 0), level.maps.roll(shift, 0)) for level in known])
        else:
            model.know(model.support(encode_shots(model, lesson, np.random.default_rng(draw)).roll(shift, 0)))
        scores.append(score_model(model, info, held_out).ap50)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--base", type=Path, default=STARTER)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    scores = np.array([support_scores(arguments.base, arguments.data, arguments.split, draw) for draw in range(3)])
    for name, values in zip(("right", "mislabelled"), scores.T, strict=True):
        print(f"{name} supports: AP50 {values.mean():.3f} ({values.min():.3f} to {values.max():.3f})")


if __name__ == "__main__":
    main()

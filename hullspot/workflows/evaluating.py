"""The `eval` workflow: a model file and a label file in, scores out."""

from os import PathLike
from pathlib import Path

from hullspot.labels import evaluation
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring import MIN_SCORE
from hullspot.runtime.detector import Detector


def evaluate(
    model: str | PathLike[str],
    labels: str | PathLike[str],
    images: str | PathLike[str] | None = None,
    *,
    scale: float | None = None,
    backend: str = "auto",
    threads: int | None = None,
) -> evaluation.Evaluation:
    """Score a model on images in which every object of its classes is labelled."""
    detector = Detector(model, min_score=MIN_SCORE, scale=scale, backend=backend, threads=threads)
    truth = read_labels(Path(labels), None if images is None else Path(images), allow_missing=True)
    evaluation.check_shared_classes(truth, detector.info.names)
    return evaluation.evaluate(detector, truth)

"""The model of each preset."""

from hullspot.train.model.design import Design
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.papers.detector import PaperDetector

Model = EdgeDetector | PaperDetector


def build_model(design: Design, classes: int) -> Model:
    return EdgeDetector(design, classes) if design.arch == "edge" else PaperDetector(design, classes)

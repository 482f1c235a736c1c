"""The model of each preset."""

from hullspot.train.model.design import Design
from hullspot.train.model.detector import FewShotDetector
from hullspot.train.model.papers.detector import PaperDetector

Model = FewShotDetector | PaperDetector


def build_model(design: Design, classes: int) -> Model:
    return FewShotDetector(design, classes) if design.arch == "edge" else PaperDetector(design, classes)

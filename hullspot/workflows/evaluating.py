"""The `eval` workflow: a model file and a label file in, scores out."""

from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.files import PathName, check_writable, refuse_overwriting, write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note
from hullspot.labels.imaging import read_as
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring import evaluation
from hullspot.labels.scoring.report import report_page
from hullspot.labels.scoring.review import Review
from hullspot.labels.scoring.tally import MIN_SCORE
from hullspot.runtime.detector import Detector
from hullspot.runtime.sources.reading import BandNames

_SUSPECT_PRECISION = 0.25


def evaluate(
    model: PathName,
    labels: PathName,
    images: PathName | None = None,
    *,
    report: PathName | None = None,
    class_field: str | None = None,
    bands: BandNames = None,
    gsd: float | None = None,
    scale: float | None = None,
    backend: str = "auto",
    threads: int | None = None,
) -> evaluation.Evaluation:
    """Score a model on images in which every object of its classes is labelled. `report` names an HTML page."""
    if report is not None:
        _check_report(Path(report), [Path(model), Path(labels)])
    detector = Detector(model, min_score=MIN_SCORE, scale=scale, backend=backend, threads=threads, bands=bands, gsd=gsd)
    folder = None if images is None else Path(images)
    truth = read_labels(Path(labels), folder, class_field=class_field, allow_missing=True, use="val")
    evaluation.check_shared_classes(truth, detector.info.names)
    truth = read_as(truth, detector.reading)
    if report is None:
        result = evaluation.evaluate(detector, truth)
    else:
        result = evaluation.evaluate(detector, truth, review := Review(detector.info, truth.classes))
        write_whole(Path(report), report_page(f"{Path(model).name} on {truth.path.resolve().name}", result, review))
    _note_missing_labels(result, detector.info)
    return result


def _note_missing_labels(result: evaluation.Evaluation, info: ModelInfo) -> None:
    """A file of shots scores badly, because its unlabelled objects count as false alarms."""
    for one in info.classes:
        if one.name in result.curves and 0 < result.curves[one.name].at(one.threshold)[0] < _SUSPECT_PRECISION:
            note(f"note: most finds of {one.name} have no label. The score holds only if every object is labelled.")


def _check_report(report: Path, inputs: list[Path]) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise HullspotError(f"the report must end with .html, and {report} does not.")
    check_writable(report)
    refuse_overwriting([report], inputs)

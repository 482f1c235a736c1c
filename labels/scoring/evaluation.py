"""Running a detector over labelled images, and scoring it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.progress import with_progress
from hullspot.core.tables import table
from hullspot.labels.labels import Labels, class_key
from hullspot.labels.scoring.review import Review
from hullspot.labels.scoring.tally import Curve, Score, Tally
from hullspot.runtime.sources.frame import Raster


@dataclass(frozen=True)
class Evaluation:
    """Scores of the classes that both the model and the labels have."""

    counts: dict[str, int]
    upright: dict[str, Score]
    oriented: dict[str, Score]  # only of the classes whose labels are all oriented boxes or outlines
    images: int
    failures: tuple[str, ...]  # a message for each image that could not be scored
    not_scored: tuple[str, ...]  # the classes that only one side has, with the reason
    curves: dict[str, Curve] = field(compare=False, repr=False)  # of the upright boxes

    @property
    def ap50(self) -> float:
        return Score.mean(self.upright.values()).ap50

    def as_dict(self) -> dict[str, object]:
        classes = {
            name: {
                "labels": count,
                **asdict(self.upright[name]),
                "oriented": asdict(self.oriented[name]) if name in self.oriented else None,
            }
            for name, count in self.counts.items()
        }
        return {
            **asdict(Score.mean(self.upright.values())),
            "oriented": asdict(Score.mean(self.oriented.values())) if self.oriented else None,
            "classes": classes,
            "images": self.images,
            "failures": list(self.failures),
            "not_scored": list(self.not_scored),
        }

    def __str__(self) -> str:
        rows = [("class", "boxes", "labels", "AP50", "AP50 11-point", "AP50:95")]
        for boxes, scores in (("upright", self.upright), ("oriented", self.oriented)):
            each = [(name, self.counts[name], score) for name, score in scores.items()]
            if len(each) > 1:
                each.append(("mean", sum(count for _, count, _ in each), Score.mean(scores.values())))
            rows += [
                (name, boxes, str(count), f"{score.ap50:.3f}", f"{score.ap50_11point:.3f}", f"{score.ap50_95:.3f}")
                for name, count, score in each
            ]
        return "\n".join([table(rows), *(f"Not scored: {reason}" for reason in self.not_scored)])


def check_shared_classes(labels: Labels, classes: tuple[str, ...]) -> None:
    if not set(map(class_key, classes)) & set(map(class_key, labels.classes)):
        raise HullspotError(
            f"{labels.path} has no box of the model's classes ({', '.join(classes)}). "
            f"Its own are: {', '.join(labels.classes) or 'none'}."
        )


def evaluate(detect: Callable[[Raster], Detections], labels: Labels, review: Review | None = None) -> Evaluation:
    """Score every image that can be read. `detect` reports finds down to `MIN_SCORE`."""
    upright, oriented, failures = Tally(), Tally(oriented=True), []
    unshaped = {class_key(label.name) for _, label in labels.examples() if label.outline is None}
    for image in with_progress(labels.images, "scoring"):
        try:
            found = detect(raster := image.open())
        except HullspotError as error:
            failures.append(str(error) if str(image.path) in str(error) else f"{image.path}: {error}")
            continue
        if review:
            review.add(image, raster, found)
        upright.add(image.labels, found)
        oriented.add([label for label in image.labels if class_key(label.name) not in unshaped], found)
    if not upright.totals():
        raise HullspotError("\n".join([*failures, f"no labelled image of {labels.path} could be scored."]))
    scored, not_scored = len(labels.images) - len(failures), _not_scored(labels, upright.classes, unshaped)
    return Evaluation(
        upright.totals(), upright.scores(), oriented.scores(), scored, tuple(failures), not_scored, upright.curves()
    )


def _not_scored(labels: Labels, classes: tuple[str, ...], unshaped: set[str]) -> tuple[str, ...]:
    """`classes` are the model's, and `unshaped` the keys of those with a label that is only an upright box."""
    taught, labelled = set(map(class_key, classes)), set(map(class_key, labels.classes))
    partly = unshaped & taught & {class_key(label.name) for _, label in labels.examples() if label.oriented}
    return (
        *(f"{name}, which the model does not have" for name in labels.classes if class_key(name) not in taught),
        *(f"{name}, which has no labels" for name in classes if class_key(name) not in labelled),
        *(f"{name} as oriented boxes, as some labels have no corners" for name in classes if class_key(name) in partly),
    )

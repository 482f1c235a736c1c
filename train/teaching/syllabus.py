"""What is to be taught, whatever the network: the classes, their scale, and the new and the earlier shots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.labels.labels import LabelledImage, Labels, class_key
from hullspot.labels.shots.memory import recall
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.classes import describe_classes, scale_of
from hullspot.train.data.scale import POSSIBLE_PX


@dataclass(frozen=True, eq=False)
class Syllabus:
    info: ModelInfo  # The earlier classes come first, in their own order.
    labels: Labels
    backgrounds: tuple[LabelledImage, ...] = ()
    remembered: tuple[LabelledImage, ...] = ()  # the earlier shots, from the base
    earlier: int = 0  # how many of the classes the base was taught
    unlabelled: tuple[LabelledImage, ...] = ()  # in which to look for more examples

    @property
    def held(self) -> list[int]:
        """The earlier classes that have no new shots, and so should stay as they are."""
        fresh = set(map(class_key, self.labels.classes))
        return [index for index, name in enumerate(self.info.names[: self.earlier]) if class_key(name) not in fresh]

    @property
    def shots(self) -> Labels:
        """The new and the earlier shots together."""
        return Labels(self.labels.path, (*self.labels.images, *self.remembered), self.info.names)


def plan(base: Checkpoint, base_path: Path, labels: Labels, backgrounds: Sequence[LabelledImage]) -> Syllabus:
    """A taught base keeps its classes and its scale. Those of any other base are replaced."""
    backgrounds = (*backgrounds, *(image for image in labels.images if image.background))
    labels = replace(labels, images=tuple(image for image in labels.images if not image.background))
    if not base.memory:
        info = replace(base.info, scale=scale_of(labels), classes=describe_classes([labels]))
        return Syllabus(info, labels, backgrounds)
    if not (labels.classes or labels.negatives() or backgrounds):
        raise HullspotError(f"{labels.path} holds no boxes, so there is nothing to add to {base_path}.")
    labels = _spelt_as(labels, base.info.names)
    _check_scale(labels, base.info.scale, base_path)
    info = replace(base.info, classes=_joined(base.info.classes, describe_classes([labels]) if labels.classes else ()))
    patches = recall(base.memory, base_path, base.info.names)
    if len(info.classes) > len(base.info.classes):
        # What was background to the earlier classes may be one of the new ones.
        patches = [replace(patch, negatives=(), background=False) for patch in patches]
    backgrounds += tuple(patch for patch in patches if patch.background)
    remembered = tuple(patch for patch in patches if not patch.background)
    return Syllabus(info, labels, backgrounds, remembered, len(base.info.classes))


def _spelt_as(labels: Labels, names: tuple[str, ...]) -> Labels:
    spellings = {class_key(name): name for name in (*labels.classes, *names)}
    images = (
        replace(
            image,
            labels=tuple(replace(one, name=spellings.get(class_key(one.name), one.name)) for one in image.labels),
        )
        for image in labels.images
    )
    return Labels(labels.path, tuple(images), tuple(spellings[class_key(name)] for name in labels.classes))


def _joined(earlier: Sequence[ClassInfo], fresh: Sequence[ClassInfo]) -> tuple[ClassInfo, ...]:
    classes = {one.name: one for one in earlier}
    for one in fresh:
        first = classes.get(one.name, one)
        lengths = (*first.length_px, *one.length_px)
        classes[one.name] = replace(first, length_px=(min(lengths), max(lengths)))
    return tuple(classes.values())


def _check_scale(labels: Labels, scale: float, base_path: Path) -> None:
    for name in labels.classes:
        length = scale * np.median([label.length_px for _, label in labels.examples() if label.name == name])
        if not POSSIBLE_PX[0] <= length <= POSSIBLE_PX[1]:
            raise HullspotError(
                f"'{name}' would be {length:.0f} px long at the working scale of {base_path}, which is {scale:g}. "
                "Teach it without --base."
            )

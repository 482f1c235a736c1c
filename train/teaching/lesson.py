"""What there is to learn from: the shots in their scenes, and background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note, with_progress
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import LabelledImage, Labels, class_key
from hullspot.train.classes import class_numbers
from hullspot.train.data.crops import MIN_LENGTH_PX
from hullspot.train.data.objects import IGNORED
from hullspot.train.data.scenes import Scene, hold, read_scenes, visible_shares

_UNKNOWN = np.zeros((1, 1), np.uint8)
_EMPTY_SCENES = 64  # Large images give about this many scenes without a shot, between them.


@dataclass(frozen=True, eq=False)
class Lesson:
    info: ModelInfo
    scenes: list[Scene]  # from the labelled images
    backgrounds: list[Scene]  # hold none of the classes


def examples_in(scene: Scene) -> np.ndarray:
    """The positions of the scene's objects that are examples, and mostly in view."""
    return np.flatnonzero((scene.objects.class_ids != IGNORED) & (visible_shares(scene.objects, scene.pixels) > 0.5))


def all_examples(scenes: Sequence[Scene]) -> list[tuple[Scene, int]]:
    return [(scene, index) for scene in scenes for index in examples_in(scene).tolist()]


def read_lesson(
    labels: Labels, backgrounds: Sequence[LabelledImage], info: ModelInfo, exhaustive: bool, most_backgrounds: int
) -> Lesson:
    """Without `exhaustive`, nothing in the labelled images is yet known to be background."""
    _check_sizes(labels, info.scale)
    if len(backgrounds) > most_backgrounds:
        note(f"Using {most_backgrounds} of the {len(backgrounds)} background images, evenly spaced.")
    labelled = [image for image in labels.images if image.labels]
    scenes = _read(
        labelled + spread_out([image for image in labels.images if not image.labels], most_backgrounds), info
    )
    lesson = Lesson(
        info,
        scenes if exhaustive else [replace(scene, known=_UNKNOWN) for scene in scenes],
        _read(spread_out(backgrounds, most_backgrounds), info),
    )
    seen = {int(scene.objects.class_ids[index]) for scene, index in all_examples(scenes)}
    numbers = class_numbers(info.classes)
    for image, label in labels.examples():
        if numbers[class_key(label.name)] not in seen:
            raise HullspotError(f"{image.describe(label)} lies mostly outside it, and its class has no other shot.")
    return lesson


def _check_sizes(labels: Labels, scale: float) -> None:
    for image, label in labels.examples():
        if label.length_px < 2 or label.length_px * scale < MIN_LENGTH_PX / 4:
            raise HullspotError(
                f"{image.describe(label)} is too small to learn from: the shots set the working scale at {scale:g}, "
                f"where it is {label.length_px * scale:.1f} px long. Delete it, or teach small objects on their own."
            )


def _read(images: Sequence[LabelledImage], info: ModelInfo) -> list[Scene]:
    numbers, share = class_numbers(info.classes), max(1, _EMPTY_SCENES // max(len(images), 1))
    each = (read_scenes(image, info.scale, numbers, share) for image in with_progress(images, "reading"))
    return hold(scene for scenes in each for scene in scenes)

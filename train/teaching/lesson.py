"""What there is to learn from: the shots in their scenes, and background."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.geometry import sizes_of_xyxy, upright_iou
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note, with_progress
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import LabelledImage, Labels, class_key
from hullspot.runtime.sources.frame import ArrayRaster, Raster
from hullspot.train.classes import class_numbers
from hullspot.train.data.crops import MIN_LENGTH_PX
from hullspot.train.data.objects import IGNORED, Objects
from hullspot.train.data.scenes import Scene, all_examples, read_scenes
from hullspot.train.teaching.corrections import Correction, read_corrections
from hullspot.train.teaching.syllabus import Syllabus

_UNKNOWN = np.zeros((1, 1), np.uint8)
_LABELLED_BYTES, _BACKGROUND_BYTES = 1200 << 20, 600 << 20
_MOST_UNLABELLED = 512
_EMPTY_SCENES = 128  # Large images give about this many scenes without a shot, between them.


@dataclass(frozen=True, eq=False)
class Lesson:
    info: ModelInfo
    scenes: list[Scene]  # from the labelled images
    backgrounds: list[Scene]  # hold none of the classes
    corrections: list[Correction]  # the boxes labelled `background`
    unlabelled: list[Scene]  # may hold the classes, and have not been searched

    def backdrops(self) -> list[Scene]:
        """The labelled scenes in which some background is known or, if there are none, all."""
        return [scene for scene in self.scenes if scene.known is None or scene.known.any()] or self.scenes


def read_lesson(syllabus: Syllabus, exhaustive: bool, most_backgrounds: int) -> Lesson:
    """Without `exhaustive`, nothing in the labelled images is yet known to be background."""
    labels, info = syllabus.labels, syllabus.info
    _check_sizes(labels, info.scale)
    labelled = [image for image in labels.images if image.labels or image.negatives]
    unlabelled = [image for image in labels.images if not (image.labels or image.negatives)]
    backgrounds = _at_most(most_backgrounds, syllabus.backgrounds, "background images")
    further = _at_most(_MOST_UNLABELLED, syllabus.unlabelled, "--unlabelled images")
    scenes = _read(labelled + _at_most(most_backgrounds, unlabelled, "images without a label"), info, _LABELLED_BYTES)
    if not exhaustive:
        scenes = [replace(scene, known=_UNKNOWN) for scene in scenes]
    scenes += [replace(scene, known=_UNKNOWN) for scene in _read(syllabus.remembered, info, _LABELLED_BYTES)]
    numbers = class_numbers(info.classes)
    lesson = Lesson(
        info,
        scenes,
        _read(backgrounds, info, _BACKGROUND_BYTES),
        read_corrections(syllabus.shots.images, info.scale, numbers),
        [replace(scene, known=_UNKNOWN) for scene in _read(further, info, _BACKGROUND_BYTES)],
    )
    seen = {example.class_id for example in all_examples(scenes)}
    for image, label in labels.examples():
        if numbers[class_key(label.name)] not in seen:
            raise HullspotError(f"{image.describe(label)} lies mostly outside it, and its class has no other shot.")
    return lesson


def sparing(lesson: Lesson, detect: Callable[[Raster], Detections], class_ids: list[int]) -> Lesson:
    """Labels are exhaustive only for their own classes. What `detect` finds of these others is not background."""

    def spared(scene: Scene) -> Scene:
        found = detect(ArrayRaster(scene.pixels))
        xyxy = found.xyxy[np.isin(found.class_ids, class_ids) & (sizes_of_xyxy(found.xyxy).min(1) > 1)]
        free = xyxy[~(upright_iou(xyxy[:, None], scene.objects.xyxy) > 0.5).any(1)]
        return replace(scene, objects=Objects.concatenate([scene.objects, *(Objects.single(IGNORED, b) for b in free)]))

    return replace(lesson, scenes=[spared(scene) if scene.known is None else scene for scene in lesson.scenes])


def _at_most(count: int, images: Sequence[LabelledImage], kind: str) -> list[LabelledImage]:
    if len(images) > count:
        note(f"Using {count} of the {len(images)} {kind}, evenly spaced.")
    return spread_out(images, count)


def _check_sizes(labels: Labels, scale: float) -> None:
    for image, label in labels.examples():
        if label.length_px < 2 or label.length_px * scale < MIN_LENGTH_PX / 4:
            raise HullspotError(
                f"{image.describe(label)} is too small to learn from: the shots set the working scale at {scale:g}, "
                f"where it is {label.length_px * scale:.1f} px long. Delete it, or teach small objects on their own."
            )


def _fenced(image: LabelledImage) -> LabelledImage:
    """Background boxes are taught from scenes of their own. In their image they must only never become examples."""
    return replace(image, labels=(*image.labels, *(replace(one, ignored=True) for one in image.negatives)))


def _read(images: Sequence[LabelledImage], info: ModelInfo, most_bytes: int) -> list[Scene]:
    """The images' scenes. Past the budget, those go first that have no example, or only of well-stocked classes."""
    numbers, share = class_numbers(info.classes), max(1, _EMPTY_SCENES // max(len(images), 1))
    each = (read_scenes(_fenced(image), info.scale, numbers, share) for image in with_progress(images, "reading"))
    heap: list[tuple[float, int, Scene]] = []
    rng, size, count, stock = np.random.default_rng(0), 0, 0, Counter[int]()
    for count, scene in enumerate(chain.from_iterable(each), 1):
        stock.update(class_ids := {example.class_id for example in scene.examples})
        worth = 1 / min(stock[class_id] for class_id in class_ids) if class_ids else -rng.random()
        heapq.heappush(heap, (worth, count, scene))
        size += scene.pixels.nbytes
        while size > most_bytes:
            size -= heapq.heappop(heap)[2].pixels.nbytes
    if len(heap) < count:
        note(f"Using {len(heap)} of {count} pieces of the images, to stay within memory.")
    return [scene for _, _, scene in sorted(heap, key=lambda entry: entry[1])]

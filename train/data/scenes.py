"""Labelled images at the working scale, held in memory for training."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.geometry import shared_upright_area
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage, class_key
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Window, plan_windows
from hullspot.train.data.habitats import Habitat
from hullspot.train.data.objects import IGNORED, Objects

_SCENE_PX, _OVERLAP_PX = 1536, 256
_MAX_BYTES = 16 << 30


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: np.ndarray  # [H, W, 3], RGB
    objects: Objects
    # A map of any resolution that is 1 where what has no label is known to be background. None: everywhere.
    known: np.ndarray | None = None
    guide: np.ndarray | None = None  # [rows, columns, channels]: the teacher's features

    @property
    def size_px(self) -> np.ndarray:
        """Width and height."""
        return np.array(self.pixels.shape[1::-1])

    @property
    def examples(self) -> list["Example"]:
        return [Example(self, index) for index in np.flatnonzero(self.objects.class_ids != IGNORED).tolist()]

    def is_background(self, xyxy: np.ndarray) -> bool:
        """Whether all of an upright box is known to hold no object."""
        if shared_upright_area(self.objects.xyxy, xyxy).any():
            return False
        if self.known is None:
            return True
        cells = xyxy.reshape(2, 2) / self.size_px * self.known.shape[::-1]
        (left, top), (right, bottom) = np.maximum(cells[0], 0).astype(int), np.ceil(cells[1]).astype(int)
        return bool(self.known[top:bottom, left:right].all())


Place = tuple[Scene, np.ndarray]  # an upright box in a scene
Sight = tuple[Scene, np.ndarray]  # the corners of an oriented box in a scene


@dataclass(frozen=True)
class Example:
    """One of a scene's objects that has a class."""

    scene: Scene
    index: int

    @property
    def class_id(self) -> int:
        return int(self.scene.objects.class_ids[self.index])

    @property
    def drawn(self) -> bool:
        """Whether it is labelled, and not mined."""
        return bool(self.scene.objects.drawn[self.index])

    @cached_property
    def shape(self) -> Objects:
        """It alone."""
        return self.scene.objects[[self.index]]

    @property
    def place(self) -> Place:
        return self.scene, self.scene.objects.xyxy[self.index]

    @property
    def sight(self) -> Sight:
        return self.scene, self.scene.objects.corners[self.index]

    @cached_property
    def length_px(self) -> float:
        return self.shape.lengths[0]

    @cached_property
    def home(self) -> Habitat:
        return Habitat.round_about(self.scene.pixels, self.shape.centres[0].clip(0, self.scene.size_px), self.length_px)


def all_examples(scenes: Iterable[Scene]) -> list[Example]:
    return [example for scene in scenes for example in scene.examples]


def examples_by_class(scenes: Iterable[Scene], classes: int) -> list[list[Example]]:
    by_class: list[list[Example]] = [[] for _ in range(classes)]
    for example in all_examples(scenes):
        by_class[example.class_id].append(example)
    return by_class


def read_scenes(
    image: LabelledImage, scale: float, class_ids: Mapping[str, int], most_empty: int | None = None
) -> Iterator[Scene]:
    """The image as one scene or, if it is large, several. `class_ids` goes by `class_key`.

    `most_empty` limits the scenes without an object.
    """
    raster = image.open()
    objects = objects_of(image.labels, class_ids)
    windows = plan_windows(raster.extent.width, raster.extent.height, scale, _SCENE_PX, _OVERLAP_PX)
    used = {window: shared_upright_area(objects.xyxy, np.array(window.xyxy)).any() for window in windows}
    empty = spread_out([window for window in windows if not used[window]], most_empty or len(windows))
    for window in [*(window for window in windows if used[window]), *empty]:
        yield cut_scene(raster, window, objects, scale)[0]


def objects_of(labels: Iterable[Label], class_ids: Mapping[str, int]) -> Objects:
    return Objects.concatenate([
        Objects.single(IGNORED if label.ignored else class_ids[class_key(label.name)], label.xyxy, label.outline)
        for label in labels
    ])  # fmt: skip


def cut_scene(raster: Raster, window: Window, objects: Objects, scale: float) -> tuple[Scene, np.ndarray]:
    """A window at the working scale, and the affine transform [2, 3] into it from the raster's pixels."""
    width, height = window.scaled_size(scale)
    x_scale, y_scale = width / window.width, height / window.height
    matrix = np.array([[x_scale, 0, -window.left * x_scale], [0, y_scale, -window.top * y_scale]])
    inside = objects[shared_upright_area(objects.xyxy, np.array(window.xyxy)) > 0]
    return Scene(np.array(raster.read(window, width, height)), inside.moved(matrix).seen_in(width, height)), matrix


def hold(scenes: Iterable[Scene]) -> list[Scene]:
    """All the scenes, unless they pass the limit of memory."""
    held, size = [], 0
    for scene in scenes:
        held.append(scene)
        if (size := size + scene.pixels.nbytes) > _MAX_BYTES:
            raise HullspotError("the labelled images pass 16 GiB at the working scale, which is the limit. Use fewer.")
    return held

"""Labelled images at the working scale, held in memory for training."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.geometry import shared_upright_area
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage, class_key
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Window, plan_windows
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
    def examples(self) -> list[int]:
        """The positions of the objects that have a class."""
        return np.flatnonzero(self.objects.class_ids != IGNORED).tolist()

    def is_background(self, xyxy: np.ndarray) -> bool:
        """Whether all of an upright box is known to hold no object."""
        if shared_upright_area(self.objects.xyxy, xyxy).any():
            return False
        if self.known is None:
            return True
        cells = xyxy.reshape(2, 2) / self.pixels.shape[1::-1] * self.known.shape[::-1]
        (left, top), (right, bottom) = np.maximum(cells[0], 0).astype(int), np.ceil(cells[1]).astype(int)
        return bool(self.known[top:bottom, left:right].all())


def read_scenes(
    image: LabelledImage, scale: float, class_ids: Mapping[str, int], most_empty: int = 1 << 30
) -> Iterator[Scene]:
    """The image as one scene or, if it is large, several. `class_ids` goes by `class_key`."""
    raster = image.open()
    objects = objects_of(image.labels, class_ids)
    windows = plan_windows(raster.extent.width, raster.extent.height, scale, _SCENE_PX, _OVERLAP_PX)
    used = {window: shared_upright_area(objects.xyxy, np.array(window.xyxy)).any() for window in windows}
    empty = spread_out([window for window in windows if not used[window]], most_empty)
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

"""Boxes labelled `background`: each becomes a small scene in which the box is known to hold no class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hullspot.core.geometry import corners_of_xyxy, fill, shared_upright_area, sizes_of_xyxy
from hullspot.core.progress import note
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Window
from hullspot.train.data.objects import Objects
from hullspot.train.data.scenes import Place, Scene, Sight, cut_scene, objects_of
from hullspot.train.data.warps import target_points

_MOST_BOXES, _MOST_PARTS = 400, 6
_PART_PX, _CONTEXT_PX = 224, 160  # at the working scale
_RIM_PX = 3  # so that a small box covers the cell that raised the alarm


@dataclass(frozen=True, eq=False)
class Correction:
    scene: Scene
    shape: Objects  # one: the box, or a part of a large one

    @property
    def place(self) -> Place:
        return self.scene, self.shape.xyxy[0]

    @property
    def sight(self) -> Sight:
        return self.scene, self.shape.corners[0]

    @property
    def stands_alone(self) -> bool:
        """Whether it can be cut out without taking a piece of a labelled object."""
        return not shared_upright_area(self.scene.objects.xyxy, self.shape.xyxy[0]).any()


def read_corrections(images: Sequence[LabelledImage], scale: float, class_ids: Mapping[str, int]) -> list[Correction]:
    every = [negative for image in images for negative in image.negatives]
    if len(every) > _MOST_BOXES:
        note(f"Using {_MOST_BOXES} of the {len(every)} background boxes, evenly spaced.")
    chosen, corrections = set(spread_out(every, _MOST_BOXES)), list[Correction]()
    for image in images:
        if own := [negative for negative in image.negatives if negative in chosen]:
            raster, objects = image.open(), objects_of(image.labels, class_ids)
            corrections += [one for negative in own for one in _parts(raster, objects, negative, scale)]
    return corrections


def _parts(raster: Raster, objects: Objects, negative: Label, scale: float) -> Iterator[Correction]:
    """A box too large for one crop is shown in parts, or it would only ever be seen reduced."""
    limits = raster.extent.xyxy[2:] * 2
    xyxy = np.clip(negative.xyxy, 0, limits)
    counts = np.ceil(sizes_of_xyxy(xyxy) * scale / _PART_PX).astype(int)
    step = sizes_of_xyxy(xyxy) / counts
    for number in spread_out(range(counts.prod()), _MOST_PARTS):
        start = xyxy[:2] + step * divmod(number, counts[1])
        part = np.concatenate([start, start + step])
        reach = np.round(part + np.array([-1, -1, 1, 1]) * _CONTEXT_PX / scale)
        scene, matrix = cut_scene(raster, Window(*np.clip(reach, 0, limits).astype(int).tolist()), objects, scale)
        known = np.zeros(scene.pixels.shape[:2], np.uint8)
        drawn = corners_of_xyxy(negative.xyxy) if negative.outline is None else negative.outline
        corners = target_points(matrix, cv2.convexHull(drawn.astype(np.float32))[:, 0])
        fill(known, corners, 1)
        grown = cv2.dilate(known, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
        shape = Objects.single(0, negative.xyxy, negative.outline) if counts.prod() == 1 else Objects.single(0, part)
        yield Correction(Scene(scene.pixels, scene.objects, grown), shape.moved(matrix))

"""Annotated pictures, as files."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import cv2

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.files import write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.outputs.drawing import draw
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.sources.images import PICTURES_MARK

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


class PictureWriter:
    """Writes each image's picture to a file, or under the image's own name into a folder."""

    def __init__(self, target: Path, is_folder: bool, images: Sequence[Path], info: ModelInfo) -> None:
        if not is_folder and len(images) > 1:
            raise HullspotError(f"{target} can hold one picture, but there are {len(images)} images. Give a folder.")
        self.paths = _paths_in(target, images) if is_folder else {str(image): target for image in images}
        self._info = info
        self._unmarked = target if is_folder and not (target.exists() and any(target.iterdir())) else None

    def write(self, frame: Frame, found: Detections) -> None:
        path = self.paths[frame.source]
        write_whole(path, cv2.imencode(path.suffix, draw(frame.raster, found, self._info))[1].tobytes())
        if self._unmarked:
            with file_errors("write", self._unmarked):
                (self._unmarked / PICTURES_MARK).touch()
            self._unmarked = None


def _paths_in(folder: Path, images: Sequence[Path]) -> dict[str, Path]:
    """The images' own tree of names, from their common folder down. No two pictures share a name."""
    places = [Path(os.path.normpath(image.absolute())) for image in images]
    root = os.path.commonpath([place.parent for place in places])
    paths, taken = {}, set()
    for image, place in zip(images, places, strict=True):
        wanted = folder / place.relative_to(root)
        if wanted.suffix.lower() not in PICTURE_SUFFIXES:
            wanted = wanted.with_name(f"{wanted.name}.jpg")
        numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
        free = next(path for path in itertools.chain([wanted], numbered) if str(path).casefold() not in taken)
        taken.add(str(free).casefold())
        paths[str(image)] = free
    return paths

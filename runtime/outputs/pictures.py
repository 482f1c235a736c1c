"""Annotated pictures, as files."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import cv2

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.files import write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.outputs.drawing import draw
from hullspot.runtime.sources.folders import PICTURES_MARK, OnError, walk_images
from hullspot.runtime.sources.frame import Frame

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


class PictureWriter:
    """Writes each image's picture to a file, or under the image's own name into a folder."""

    def __init__(
        self, target: Path, is_folder: bool, images: Sequence[Path], info: ModelInfo, on_error: OnError
    ) -> None:
        if not is_folder and len(images) > 1:
            raise HullspotError(f"{target} can hold one picture, but there are {len(images)} images. Give a folder.")
        self.paths = _paths_in(target, images) if is_folder else {str(image): target for image in images}
        self._info, self._on_error = info, on_error
        self._mark = target / PICTURES_MARK if is_folder else None
        if is_folder and target.exists() and not (target / PICTURES_MARK).exists() and any(walk_images(target)):
            raise HullspotError(
                f"{target} holds images that hullspot did not make, which could be overwritten. Give a new folder."
            )

    def write(self, frame: Frame, found: Detections) -> None:
        """A picture that cannot be written costs only itself."""
        path = self.paths[frame.source]
        try:
            if self._mark and not self._mark.exists():
                write_whole(self._mark, b"")
            write_whole(path, cv2.imencode(path.suffix, draw(frame.raster, found, self._info))[1].tobytes())
        except HullspotError as error:
            self._on_error(error)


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

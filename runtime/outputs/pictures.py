"""Annotated pictures, as files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.files import check_writable, numbered, refuse_overwriting, write_whole
from hullspot.core.urls import is_url
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.drawing import draw
from hullspot.runtime.outputs.series import distinct
from hullspot.runtime.sources.folders import IMAGE_SUFFIXES, PICTURES_MARK, walk_images
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.video.sources import VIDEO_SUFFIXES

_SUFFIXES = (".jpg", ".jpeg", ".png")


@contextmanager
def open_picture(output: Output) -> Iterator[Writer]:
    if (count := len(output.sources)) > 1:
        raise HullspotError(f"{output.target} can hold one picture, but there are {count} images. Give a folder.")
    yield _PictureWriter(output, dict.fromkeys(output.sources, output.path))


@contextmanager
def open_folder(output: Output) -> Iterator[Writer]:
    """Each picture goes under its image's own name."""
    check_folder(output.path)
    paths = paths_in(output.path, output.sources)
    refuse_overwriting(paths.values(), map(Path, output.sources))
    yield _PictureWriter(output, paths, output.path / PICTURES_MARK)


def check_folder(folder: Path) -> None:
    """Stop unless a folder can be marked as ours, after which all that it holds may be replaced."""
    check_writable(mark := folder / PICTURES_MARK)
    if folder.is_dir() and not mark.exists() and any(walk_images(folder, suffixes=IMAGE_SUFFIXES + VIDEO_SUFFIXES)):
        raise HullspotError(
            f"{folder} holds images or videos that hullspot did not make, which could be overwritten. "
            "Give a new folder."
        )


class _PictureWriter:
    def __init__(self, output: Output, paths: dict[str, Path], mark: Path | None = None) -> None:
        self._output, self._paths, self._mark = output, paths, mark
        self._taken: set[Path] = set()

    def write(self, frame: Frame, found: Detections) -> None:
        """A picture that cannot be written costs only itself."""
        path = self._paths.get(frame.source) or paths_in(self._output.path, [frame.source])[frame.source]
        if self._output.append:
            path = next(free for free in numbered(path) if not free.exists())
        else:  # URLs that differ only in their hidden parts arrive under one name.
            self._taken.add(path := next(free for free in numbered(path) if free not in self._taken))
        try:
            if self._mark and not self._mark.exists():
                write_whole(self._mark, b"")
            write_whole(path, cv2.imencode(path.suffix, draw(frame.raster, found, self._output.info))[1].tobytes())
        except HullspotError as error:
            self._output.on_error(error)


def paths_in(folder: Path, sources: Sequence[str]) -> dict[str, Path]:
    """The sources' own tree of names, from their common folder down. No two pictures share a name."""
    sources = list(dict.fromkeys(sources))
    places = [Path(os.path.normpath(_as_path(source).absolute())) for source in sources]
    root = os.path.commonpath([place.parent for place in places] or [Path()])
    wanted = (folder / _as_picture(place.relative_to(root)) for place in places)
    return dict(zip(sources, distinct(wanted), strict=True))


def _as_picture(path: Path) -> Path:
    return path if path.suffix.lower() in _SUFFIXES else path.with_name(f"{path.name.replace('*', 'bands')}.jpg")


def _as_path(source: str) -> Path:
    return Path(source.partition("?")[0].rstrip("/").rpartition("/")[2] if is_url(source) else source)

"""Finding the images and scenes in folders."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.urls import is_url
from hullspot.runtime.scenes.products import is_product, join_band_files
from hullspot.runtime.video.sources import VIDEO_SUFFIXES

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp")
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, ".tif", ".tiff", ".jp2", ".j2k", ".vrt", ".ntf", ".nitf")
PICTURES_MARK = ".hullspot-pictures"  # lies in a folder of annotated pictures, which are no input
OnError = Callable[[HullspotError], None]


def _stop(error: HullspotError) -> None:
    raise error


def list_sources(sources: Iterable[str], on_error: OnError = _stop, videos: bool = False) -> list[str]:
    """Each image, scene and URL once, under the first name that it was given. With `videos`, folders give those too."""
    suffixes = IMAGE_SUFFIXES + VIDEO_SUFFIXES * videos
    listed: dict[str, str] = {}
    for source in sources:
        if is_url(source) or source.startswith("env:"):
            listed[source] = source
            continue
        for image in _files_at(Path(source), on_error, suffixes):
            listed.setdefault(os.path.abspath(image), str(image))  # noqa: PTH100 - links stay apart
    return join_band_files(list(listed.values()))


def list_images(source: Path, on_error: OnError = _stop) -> list[Path]:
    """A file itself, or the images and scenes in a folder and its sub-folders, in order of name."""
    return list(map(Path, join_band_files(list(map(str, _files_at(source, on_error, IMAGE_SUFFIXES))))))


def walk_images(
    folder: Path, on_error: OnError = _stop, suffixes: tuple[str, ...] = IMAGE_SUFFIXES, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """A product counts as one file."""
    above = (*above, folder.resolve())
    try:
        with file_errors("read", folder), os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith("."))
    except HullspotError as error:
        on_error(error)
        return
    for name, is_folder in entries:
        path = folder / name
        if (is_folder or path.suffix.lower() == ".zip") and is_product(path):
            yield path
        elif not is_folder:
            if path.suffix.lower() in suffixes:
                yield path
        elif path.resolve() not in above and not os.path.lexists(path / PICTURES_MARK):
            yield from walk_images(path, on_error, suffixes, above)


def _files_at(source: Path, on_error: OnError, suffixes: tuple[str, ...]) -> list[Path]:
    if not os.path.isdir(source) or is_product(source):  # noqa: PTH112 - this one never raises
        return [source]
    if not (images := list(walk_images(source, on_error, suffixes))):
        on_error(HullspotError(f"{source} holds no images ({', '.join(IMAGE_SUFFIXES)})."))
    return images

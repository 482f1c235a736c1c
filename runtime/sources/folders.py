"""Finding the images in folders."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.urls import is_url

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
PICTURES_MARK = ".hullspot-pictures"  # lies in a folder of annotated pictures, which are no input
OnError = Callable[[HullspotError], None]


def _stop(error: HullspotError) -> None:
    raise error


def list_sources(sources: Iterable[str], on_error: OnError = _stop) -> list[str]:
    """Each image, scene and URL once, under the first name that it was given."""
    listed: dict[str, str] = {}
    for source in sources:
        if is_url(source):
            listed[source] = source
            continue
        for image in list_images(Path(source), on_error):
            listed.setdefault(os.path.abspath(image), str(image))  # noqa: PTH100 - links stay apart
    return list(listed.values())


def list_images(source: Path, on_error: OnError = _stop) -> list[Path]:
    """A file itself, or the images in a folder and its sub-folders, in order of name."""
    if not os.path.isdir(source):  # noqa: PTH112 - this one never raises
        return [source]
    if not (images := list(walk_images(source, on_error))):
        on_error(HullspotError(f"{source} holds no images ({', '.join(IMAGE_SUFFIXES)})."))
    return images


def walk_images(folder: Path, on_error: OnError = _stop, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    above = (*above, folder.resolve())
    try:
        with file_errors("read", folder), os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith("."))
    except HullspotError as error:
        on_error(error)
        return
    for name, is_folder in entries:
        path = folder / name
        if not is_folder:
            if path.suffix.lower() in IMAGE_SUFFIXES:
                yield path
        elif path.resolve() not in above and not os.path.lexists(path / PICTURES_MARK):
            yield from walk_images(path, on_error, above)

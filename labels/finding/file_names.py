"""Names of files, as they compare after a trip through Windows or macOS."""

import os
import unicodedata
from pathlib import Path

from hullspot.core.errors import file_errors
from hullspot.runtime.scenes.products import band_files, is_band_set, is_product


def name_key(name: str) -> str:
    """The same in any case, and whether or not its accents are characters of their own."""
    return unicodedata.normalize("NFC", name).casefold()


def names_in(folder: Path) -> list[str]:
    """In order. A guess at a folder may be wrong, so one that is missing or closed has none."""
    if not (os.access(folder, os.R_OK) and folder.is_dir()):
        return []
    with file_errors("read", folder):
        return sorted(entry.name for entry in folder.iterdir())


def absolute(path: Path) -> Path:
    """Without `..`, and with links as they are named: a set's folders are often links to another disk."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_image_there(path: Path) -> bool:
    """A file, a product's folder, or the files of a scene's bands."""
    if os.path.isdir(path):  # noqa: PTH112 - these never raise
        return is_product(path)
    return os.path.isfile(path) or (is_band_set(path) and os.path.isdir(path.parent) and bool(band_files(path)))  # noqa: PTH112, PTH113

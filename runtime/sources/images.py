"""Image files, and the folders that hold them."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from hullspot.core.errors import HullspotError, file_errors
from hullspot.runtime.sources.frame import ArrayRaster, Frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2")
PICTURES_MARK = ".hullspot-pictures"  # lies in a folder of annotated pictures, which are no input
_MAX_BYTES = 2**31 - 1


def open_image(path: Path) -> Frame:
    """Decode an 8-bit image, turned as its EXIF tag says."""
    with file_errors("read", path):
        if path.stat().st_size > _MAX_BYTES:
            raise HullspotError(f"{path} is larger than 2 GiB, the limit for an image file. Split it.")
        encoded = np.frombuffer(path.read_bytes(), np.uint8)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise HullspotError(
            f"cannot decode {path}: it is cut short, damaged, over 2^30 pixels, "
            "or not a JPEG, PNG, BMP, TIFF, WebP or JPEG 2000 picture."
        )
    if pixels.dtype != np.uint8:
        raise HullspotError(
            f"{path} has {pixels.dtype} pixels, and only 8-bit images are read. "
            "Stretch it first, for example with gdal_translate -ot Byte -scale."
        )
    return Frame(ArrayRaster(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)), str(path))


def list_images(source: Path) -> list[Path]:
    """A file itself, or the images in a folder and its sub-folders, in order of name."""
    with file_errors("read", source):
        if not source.is_dir():
            source.stat()
            return [source]
    if not (images := list(_walk(source, set()))):
        raise HullspotError(f"{source} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return images


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    with file_errors("read", folder), os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith("."))
    for name, is_folder in entries:
        path = folder / name
        if not is_folder:
            if path.suffix.lower() in IMAGE_SUFFIXES:
                yield path
        elif path.resolve() not in visited and not os.path.lexists(path / PICTURES_MARK):
            yield from _walk(path, visited)

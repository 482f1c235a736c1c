"""Image files, and the folders that hold them."""

import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from hullspot.core.errors import HullspotError, file_errors
from hullspot.runtime.sources.frame import ArrayRaster, Frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")


def open_image(path: Path) -> Frame:
    """Decode an 8-bit image, turned as its EXIF tag says."""
    with file_errors("read", path):
        encoded = np.fromfile(path, np.uint8)
    pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    return Frame(ArrayRaster(pixels), str(path))


def list_images(sources: Iterable[Path]) -> list[Path]:
    return sorted(p for s in sources for p in (s.iterdir() if s.is_dir() else [s]))

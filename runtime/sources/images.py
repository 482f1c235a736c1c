"""Image files."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from hullspot.core.errors import HullspotError, file_errors
from hullspot.runtime.sources.frame import ArrayRaster, Frame, ground_of
from hullspot.runtime.sources.reading import AS_IT_IS, Reading
from hullspot.runtime.tiling import Window

if TYPE_CHECKING:
    from hullspot.runtime.geo.ground import Ground

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
# Cameras and editors write these quirks into JPEGs whose pixels are whole.
_HARMLESS = re.compile(r" \d\d? extraneous bytes|Invalid SOS|JFIF|Adobe|bad ICC")


def open_image(source: str | Path, reading: Reading = AS_IT_IS) -> Frame:
    """Decode an 8-bit image, turned as its EXIF tag says. An alpha band is left out."""
    path = Path(source)
    with file_errors("read", path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return Frame(ArrayRaster(_decode(file, path)), str(path))
        except UnidentifiedImageError as error:
            raise HullspotError(
                f"cannot decode {path}: it is damaged, or not an 8-bit grey or colour JPEG, PNG, BMP, TIFF or WebP."
            ) from error
        except Image.DecompressionBombError as error:
            raise HullspotError(f"{path} has over 178 million pixels, the limit for one image. Split it.") from error
        except (OSError, ValueError, SyntaxError, TypeError) as error:
            raise HullspotError(f"cannot decode {path}: it is cut short or damaged ({error}).") from error


def survey_image(source: str | Path) -> tuple[Window, "Ground | None"]:
    """Its size, and where on Earth it lies, whatever its bands."""
    raster = open_image(source).raster
    return raster.extent, ground_of(raster)


def open_images(paths: Iterable[str | Path], on_error: Callable[[HullspotError], None]) -> Iterator[Frame]:
    """Those that can be read."""
    for path in paths:
        try:
            frame = open_image(path)
        except HullspotError as error:
            on_error(error)
        else:
            yield frame


def _decode(file: io.BufferedReader, path: Path) -> np.ndarray:
    image: Image.Image = Image.open(file, formats=_FORMATS)
    # Pillow would quietly keep the top byte of deeper colour, which leaves a 12-bit scene black.
    bits = np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) if image.format == "TIFF" else 8
    if bits > 8 or (image.format == "PNG" and ";16" in str(getattr(image, "tile", ""))):
        raise HullspotError(
            f"{path} has more than 8 bits in each band, and only 8-bit images are read. "
            "Stretch it first, for example with gdal_translate -ot Byte -scale."
        )
    if image.format in ("JPEG", "MPO"):
        file.seek(0)
        pixels = _decode_jpeg(file.read())
        if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return pixels
        tags, image = image.info, Image.fromarray(pixels)
        image.info = tags
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image if image.mode in ("RGB", "L") else image.convert("RGB"))


def _decode_jpeg(content: bytes) -> np.ndarray:
    """Pillow and OpenCV would pass over damage in the middle of a file, and give wrong pixels."""
    try:
        return simplejpeg.decode_jpeg(content, strict=True)
    except ValueError as error:
        if not _HARMLESS.search(str(error)):
            raise
        return simplejpeg.decode_jpeg(content, strict=False)

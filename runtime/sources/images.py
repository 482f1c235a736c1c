"""Opening any image or scene. Plain pictures are decoded here, which is faster and needs no GDAL."""

import io
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from hullspot.core.errors import HullspotError, file_errors, require_extra
from hullspot.core.urls import is_url
from hullspot.runtime.scenes.bands import Band, choose_bands
from hullspot.runtime.scenes.products import band_files, is_band_set
from hullspot.runtime.sources.folders import PICTURE_SUFFIXES
from hullspot.runtime.sources.frame import ArrayRaster, Frame
from hullspot.runtime.sources.reading import AS_IT_IS, GREY, RGB, Reading
from hullspot.runtime.tiling import Window

if TYPE_CHECKING:
    from hullspot.runtime.geo.ground import Ground

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
# Cameras and editors write these quirks into JPEGs whose pixels are whole.
_HARMLESS = re.compile(r" \d\d? extraneous bytes|Invalid SOS|JFIF|Adobe|bad ICC")
_MOST_PIXELS = 178_000_000  # Pillow's limit
_GDAL_METADATA = 42112
_GEO_TAGS = {33550, 33922, 34264, 34735, _GDAL_METADATA, 42113, 50844}  # GeoTIFF's, GDAL's and rational polynomials

# Pillow would print its complaint about a scene of many bands, which GDAL then reads.
logging.getLogger("PIL.TiffImagePlugin").addHandler(logging.NullHandler())


def open_image(source: str | Path, reading: Reading = AS_IT_IS) -> Frame:
    """A picture is turned as its EXIF tag says, and its alpha band is left out. A scene is read later, in windows."""
    with _plain_picture(str(source)) as plain:
        if plain:
            return Frame(ArrayRaster(_in_order(_decode(*plain), reading, str(source))), str(source))
    require_extra("geo", f"{source}, which is no plain 8-bit picture,")
    from hullspot.runtime.scenes.opening import open_scene

    return open_scene(str(source), reading)


def survey_image(source: str | Path) -> tuple[Window, "Ground | None"]:
    """Its size, and where on Earth it lies, from its header alone."""
    with _plain_picture(str(source)) as plain:
        if plain:
            image = plain[0]
            if image.format == "TIFF":  # Pillow's versions differ in whether they turn its size.
                size = image.getexif()[ExifTags.Base.ImageWidth], image.getexif()[ExifTags.Base.ImageLength]
            else:
                size = image.size
            exif = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
            return Window(0, 0, *size[:: -1 if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else 1]), None
    require_extra("geo", f"{source}, which is no plain 8-bit picture,")
    from hullspot.runtime.scenes.opening import survey_scene

    return survey_scene(str(source))


@contextmanager
def _plain_picture(source: str) -> Iterator[tuple[Image.Image, io.BufferedReader] | None]:
    """Its header and its file, or None if it is one for GDAL. Errors of decoding in the block become ours."""
    path = Path(source)
    if not is_url(source) and is_band_set(path) and not band_files(path):
        raise HullspotError(
            f"no file matches {path} with the name of a band, such as B04, red or VV, for the *. "
            "For all the images of a folder, give the folder."
        )
    if is_url(source) or is_band_set(path) or os.path.isdir(path):  # noqa: PTH112 - this one never raises
        yield None
        return
    with file_errors("read", path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image = _header(file, path)
            yield (image, file) if image and _is_plain(image, path) else None
        except (OSError, ValueError, SyntaxError, TypeError) as error:
            raise HullspotError(f"cannot decode {path}: it is cut short or damaged ({error}).") from error


def _header(file: io.BufferedReader, path: Path) -> Image.Image | None:
    try:
        return Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        return None
    except (UnidentifiedImageError, OSError, ValueError) as error:
        if path.suffix.lower() not in PICTURE_SUFFIXES:
            return None
        raise HullspotError(f"cannot decode {path}: it is damaged, or not a JPEG, PNG, BMP or WebP.") from error


def _is_plain(image: Image.Image, path: Path) -> bool:
    """Pillow would quietly keep the top byte of deeper colour, and drop further bands and the georeferencing."""
    if image.format == "PNG" and ";16" in str(getattr(image, "tile", "")):
        return False
    if image.format == "TIFF":
        tags = image.getexif()
        bands = tags.get(ExifTags.Base.SamplesPerPixel, 1)
        if np.max(tags.get(ExifTags.Base.BitsPerSample, 8)) > 8 or tags.get(ExifTags.Base.SampleFormat) == 2:
            return False
        if bands > 1 and (image.mode not in ("RGB", "RGBA", "LA", "CMYK", "YCbCr") or bands > len(image.getbands())):
            return False
        if not _GEO_TAGS.isdisjoint(tags) or image.width * image.height > _MOST_PIXELS // 4:
            # A plain install still reads a GeoTIFF whose colours leave no doubt.
            return not find_spec("rasterio") and bands <= 3 and _GDAL_METADATA not in tags
    return not (_has_crs_beside(path) and find_spec("rasterio"))


def _has_crs_beside(path: Path) -> bool:
    try:
        with Path(f"{path}.aux.xml").open("rb") as sidecar:
            return re.search(b"<SRS|<GCPList", sidecar.read(1 << 20)) is not None
    except OSError:
        return False


def picture_bands(pixels: np.ndarray, chosen: tuple[str, ...], source: str) -> tuple[str, ...]:
    """The names of the bands that are read from a picture."""
    return choose_bands(_bands_of(pixels, chosen), Reading(chosen), source)[1]


def _in_order(pixels: np.ndarray, reading: Reading, source: str) -> np.ndarray:
    if not reading.bands and reading.taught_bands in ((), RGB, GREY):
        return pixels
    chosen, _ = choose_bands(_bands_of(pixels, reading.bands), reading, source)
    return np.ascontiguousarray(np.atleast_3d(pixels)[..., [band.index for band in chosen]])


def _bands_of(pixels: np.ndarray, chosen: tuple[str, ...]) -> list[Band]:
    """A radar chip is often saved with three bands that differ only by JPEG's rounding."""
    in_colour = pixels.ndim == 3 and (chosen or np.ptp(pixels[::4, ::4], axis=2).mean() >= 1)
    return [Band(name, index=index) for index, name in enumerate(RGB if in_colour else GREY)]


def _decode(image: Image.Image, file: io.BufferedReader) -> np.ndarray:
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

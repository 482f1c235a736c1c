"""Calls into GDAL: its settings, its limits, and its errors as ours."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from hullspot.core.errors import HullspotError
from hullspot.core.urls import is_url, without_secrets

_MAX_PIXELS, _MAX_SIDE_PX, _MAX_BLOCK_BYTES = 20 * 10**9, 10**6, 2**30
_CACHE_BYTES = (256 << 20, 560 << 20)  # GDAL's default is a twentieth of the machine's memory.
_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Or each file of an archive would list all the others.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # That path passes over damage.
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
}
_REMOTE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
_QUERY = re.compile(r"\?\S+")  # GDAL also names a file by the last part of its URL alone.


@contextmanager
def gdal_calls(source: str, cache_bytes: int = 0) -> Iterator[None]:
    """GDAL's settings and its handler of errors belong to a thread, so each use of a dataset lies in this block."""
    settings = _SETTINGS | {"GDAL_CACHEMAX": min(max(cache_bytes, _CACHE_BYTES[0]), _CACHE_BYTES[1])}
    try:
        with rasterio.Env(**(settings | _REMOTE if is_url(source) else settings)):
            yield
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        reason = _without_secrets(str(error.__cause__ or error)).strip(" .\n")
        state = "out of reach, damaged" if is_url(source) else "cut short, damaged"
        raise HullspotError(f"cannot read {source}: it is {state} or not a raster ({reason}).") from None


def open_dataset(place: str, source: str) -> DatasetReader:
    """`place` is a file of the scene `source`, by its absolute path, its path in GDAL's terms or its URL."""
    with gdal_calls(source), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        dataset = rasterio.open(f"/vsicurl/{place}" if is_url(place) else place)
    if not dataset.count:
        raise HullspotError(f"{source} has no bands of its own. Name one of its parts in a VRT, with gdalbuildvrt.")
    if dataset.width * dataset.height > _MAX_PIXELS or max(dataset.shape) > _MAX_SIDE_PX:
        raise HullspotError(
            f"{source} claims {dataset.width} x {dataset.height} px, and the limit is 20 billion pixels, "
            "and a million on a side. It is damaged, or must be split."
        )
    rows, columns = dataset.block_shapes[0]
    if rows * columns * pixel_bytes(dataset) > _MAX_BLOCK_BYTES:
        raise HullspotError(
            f"{source} claims blocks of {columns} x {rows} px in {dataset.count} bands, and the limit is 1 GiB. "
            "It is damaged, or must be tiled: gdal_translate -of COG."
        )
    return dataset


def pixel_bytes(dataset: DatasetReader) -> int:
    return sum(8 if name == "complex_int16" else np.dtype(name).itemsize for name in dataset.dtypes)


def _without_secrets(message: str) -> str:
    return _QUERY.sub("", without_secrets(message))


def _clean_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = _without_secrets(record.getMessage()), None
    return True


for _name in ("_base", "_env", "_err", "_io", "env"):
    logging.getLogger(f"rasterio.{_name}").addFilter(_clean_record)

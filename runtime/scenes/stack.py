"""The chosen bands of a scene, from one file or several, as raw values on one grid."""

import math
import threading
from collections.abc import Sequence

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window as GdalWindow

from hullspot.core.errors import HullspotError
from hullspot.runtime.scenes.bands import Band
from hullspot.runtime.scenes.gdal import gdal_calls, pixel_bytes
from hullspot.runtime.tiling import TILE_PX, Window


class Stack:
    """Threads may share it."""

    def __init__(self, source: str, bands: Sequence[Band], files: dict[str, DatasetReader], alpha: Band | None) -> None:
        self._source, self._bands, self._files, self._alpha = source, bands, files, alpha
        self.finest = max(files.values(), key=lambda dataset: dataset.width)
        if not all(same_ground(dataset, self.finest) for dataset in files.values()):
            raise HullspotError(f"the band files of {source} do not cover the same ground.")
        self.extent = Window(0, 0, self.finest.width, self.finest.height)
        self.nodata = [files[band.place].nodatavals[band.index - 1] for band in bands]
        self.is_8_bit = all(files[band.place].dtypes[band.index - 1] == "uint8" for band in bands)
        self.palette = _palette(self.finest, bands[0].index) if len(bands) == 1 else None
        self._has_mask = self.finest.mask_flag_enums[0] == [MaskFlags.per_dataset]
        # Strips are decoded again for each tile unless those of a whole row of tiles stay in the cache.
        striped = [dataset for dataset in files.values() if dataset.block_shapes[0][1] == dataset.width]
        self._cache_bytes = sum(dataset.width * pixel_bytes(dataset) for dataset in striped) * TILE_PX * 3 // 2
        self._lock = threading.Lock()

    def read(self, window: Window, width: int, height: int) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Each band [height, width], and a mask of the pixels that hold data, or None if all do."""
        with self._lock, gdal_calls(self._source, self._cache_bytes):
            planes: dict[Band, np.ndarray] = {}
            for place, dataset in self._files.items():
                bands = [band for band in dict.fromkeys(self._bands) if band.place == place]
                # Bands that lie interleaved are decoded once only if they are read in one call.
                for group in [bands] if len(set(dataset.dtypes)) == 1 else [[band] for band in bands]:
                    indexes = [band.index for band in group]
                    planes.update(zip(group, self._read(dataset, indexes, window, width, height), strict=True))
            masks = [self._marked(window, width, height)]
        values = [planes[band] for band in self._bands]
        masks += [np.isfinite(plane) for plane in planes.values() if plane.dtype.kind == "f"]
        if None not in self.nodata:  # A dark pixel may have that value in one band.
            differing = [plane != _like(plane, value) for plane, value in zip(values, self.nodata, strict=True)]
            masks.append(None if differing[0].all() else np.logical_or.reduce(differing))
        partial = [mask for mask in masks if mask is not None and not mask.all()]
        return values, np.logical_and.reduce(partial) if partial else None

    def is_unwritten(self, window: Window) -> bool:
        """Whether a sparse GeoTIFF has no block there."""
        rows, columns = self.finest.block_shapes[0]
        # GDAL shows a file of one tall strip as blocks of one row, of which only the first has an offset.
        if self.finest.driver != "GTiff" or rows == 1:
            return False
        index = next(band.index for band in self._bands if self._files[band.place] is self.finest)
        with self._lock, gdal_calls(self._source, self._cache_bytes):
            return all(
                self.finest.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", index) is None
                for y in range(window.top // rows, math.ceil(window.bottom / rows))
                for x in range(window.left // columns, math.ceil(window.right / columns))
            )

    def _read(self, dataset: DatasetReader, indexes: list[int], window: Window, width: int, height: int) -> np.ndarray:
        x, y = dataset.width / self.extent.width, dataset.height / self.extent.height
        own = GdalWindow(window.left * x, window.top * y, window.width * x, window.height * y)
        smooth = Resampling.average if width < own.width else Resampling.bilinear
        resampling = smooth if self.palette is None else Resampling.nearest
        values = dataset.read(indexes, window=own, out_shape=(len(indexes), height, width), resampling=resampling)
        return np.abs(values) if values.dtype.kind == "c" else values

    def _marked(self, window: Window, width: int, height: int) -> np.ndarray | None:
        """What the file's mask or alpha band shows."""
        if self._has_mask:
            own = GdalWindow(window.left, window.top, window.width, window.height)
            return self.finest.read_masks(1, window=own, out_shape=(height, width)) > 0
        if self._alpha is None:
            return None
        alpha = self._read(self.finest, [self._alpha.index], window, width, height)[0]
        # Near infrared is often tagged as alpha, and is 0 over dark water. A real alpha band is mostly 0 or full.
        full = alpha == max(255, float(alpha.max()))
        return alpha > 0 if 2 * np.count_nonzero(full) >= np.count_nonzero(alpha) else None


def same_ground(a: DatasetReader, b: DatasetReader) -> bool:
    """Whether two files cover the same ground, at whatever resolution."""
    return a.crs == b.crs and np.allclose(a.bounds, b.bounds, rtol=0, atol=max(*a.res, *b.res) / 2)


def _like(plane: np.ndarray, nodata: float) -> float:
    """A value to compare with, that does not make NumPy turn all the pixels into floats."""
    return int(nodata) if plane.dtype.kind in "iu" and float(nodata).is_integer() else nodata


def _palette(dataset: DatasetReader, index: int) -> np.ndarray | None:
    if dataset.colorinterp[index - 1] != ColorInterp.palette:
        return None
    return np.array([colour[:3] for _, colour in sorted(dataset.colormap(index).items())], np.uint8)

"""Tiles from a user's images, as a model would see them."""

import os
from collections.abc import Sequence

import numpy as np

from hullspot.core.files import PathName
from hullspot.core.metadata import ModelInfo
from hullspot.core.sampling import spread_out
from hullspot.runtime.backends.fixed_shape import pack
from hullspot.runtime.scales import pixel_m, zoom_to
from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.images import open_image
from hullspot.runtime.sources.reading import Reading
from hullspot.runtime.tiling import plan_windows

_TILES, _SIDE_PX = 24, 512


def sample_tiles(sources: Sequence[PathName], info: ModelInfo) -> np.ndarray:
    """[N, side, side, 3], spread evenly over the images and within each."""
    images, tiles = spread_out(list_sources(os.fspath(source) for source in sources), _TILES), []
    for image in images:
        raster = open_image(image, Reading((), info.bands, info.stretch)).raster
        across, down = (info.scale * zoom for zoom in zoom_to(info.gsd_m, pixel_m(raster, None)))
        windows = plan_windows(raster.extent.width, raster.extent.height, (across, down), _SIDE_PX, 0)
        chosen = spread_out(windows, _TILES // len(images))
        tiles += [raster.read(window, *window.scaled_size((across, down))) for window in chosen]
    batch = np.empty((len(tiles), _SIDE_PX, _SIDE_PX, 3), np.uint8)
    pack(tiles, batch)
    return batch

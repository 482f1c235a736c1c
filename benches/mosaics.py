"""Large scenes, made of the Sentinel-2 ports laid side by side."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.windows import Window

from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image

SIDE_PX = 10_980
_BLOCK_PX = 512


@dataclass(frozen=True)
class Mosaics:
    data: Path
    folder: Path
    side_px: int

    def scene(self, areas: int = 1, compress: str = "none", eight_bit: bool = False) -> Path:
        """A square of so many times the area. It is made on first use."""
        side_px = round(self.side_px * areas**0.5)
        path = self.folder / f"{side_px}-{8 if eight_bit else 16}-bit-{compress}.tif"
        if not path.exists():
            _write(path, _ports(self.data, eight_bit), side_px, compress)
            os.sync()  # Or the disk would be busy with it during the timing.
        return path


def _ports(data: Path, eight_bit: bool) -> np.ndarray:
    """A strip [bands, 1024, W] of all the ports, each mirrored downwards to fill it."""
    strips = []
    for path in sorted((data / "sentinel2").glob("*.tif")):
        with rasterio.open(path) as port:
            values = np.moveaxis(read_all(open_image(path).raster), 2, 0) if eight_bit else port.read()
        strips.append(np.pad(values, ((0, 0), (0, 1024), (0, 0)), "symmetric")[:, :1024])
    return np.concatenate(strips, 2)


def _write(path: Path, strip: np.ndarray, side: int, compress: str) -> None:
    """A tiled GeoTIFF at 10 m in UTM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = {"width": side, "height": side, "count": len(strip), "dtype": strip.dtype, "bigtiff": "if_safer"}
    layout = {"tiled": True, "blockxsize": _BLOCK_PX, "blockysize": _BLOCK_PX, "compress": compress, "zlevel": 1}
    place = {"crs": "EPSG:32648", "transform": Affine(10, 0, 400_000, 0, -10, 500_000)}
    draft = path.with_suffix(".part")
    with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(draft, "w", "GTiff", **shape, **layout, **place) as scene:
        scene.descriptions = ("blue", "green", "red", "nir") if len(strip) == 4 else ("red", "green", "blue")
        for top in range(0, side, strip.shape[1]):
            row = strip[:, : side - top].take(np.arange(side) + top, axis=2, mode="wrap")
            scene.write(row, window=Window(0, top, side, row.shape[1]))
    draft.rename(path)

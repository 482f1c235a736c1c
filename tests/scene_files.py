"""Scenes for tests: rendered harbours, saved as satellites and GIS tools save them."""

import json
import warnings
from functools import cache

import numpy as np
import pyogrio
import rasterio
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from hullspot.demo.harbour import Harbour


def grid(west, north, across, down):
    return Affine(across, 0, west, 0, -down, north)


UTM = "EPSG:32648"
METRE_GRID = grid(500_000, 100_000, 1, 1)
BLANK = np.zeros((8, 8), np.uint8)
LOSSLESS_JP2 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}
harbour = cache(Harbour)


def write_scene(path, pixels, names=None, colours=None, tags=None, **profile):
    """`pixels` is [H, W] or [H, W, bands]. It lies on a grid of 1 m in UTM, unless the profile says otherwise."""
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = planes.shape
    placed = {} if "gcps" in profile else {"crs": UTM, "transform": METRE_GRID}
    shape = {"driver": "GTiff", "count": count, "height": height, "width": width, "dtype": planes.dtype}
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(path, "w", **(shape | placed | profile)) as dataset:
            if colours:
                dataset.colorinterp = [ColorInterp[colour] for colour in colours]
            if names:
                dataset.descriptions = names
            dataset.update_tags(**(tags or {}))
            dataset.write(planes)
    return path


def deep(pixels, gain=8, offset=200):
    return pixels.astype(np.uint16) * gain + offset


def with_nir(rgb):
    return np.dstack([rgb[..., ::-1], rgb[..., 0] // 2 + 3])


def write_area(path, *rings, kind="Polygon", crs=None):
    geometries = ({"type": kind, "coordinates": [ring] if kind == "Polygon" else ring} for ring in rings)
    document = {
        "type": "FeatureCollection",
        **({"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}),
        "features": [{"type": "Feature", "properties": {}, "geometry": geometry} for geometry in geometries],
    }
    path.write_text(json.dumps(document))
    return path


def write_layer(path, shape, crs, **options):
    pyogrio.raw.write(path, np.array([shape.wkb], object), [], [], geometry_type=shape.geom_type, crs=crs, **options)
    return path


def ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]

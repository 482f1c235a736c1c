"""Scenes for tests: rendered harbours, saved as satellites and GIS tools save them."""

import json
import warnings
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp
from rasterio.transform import Affine
from typer.testing import CliRunner

import hullspot
from hullspot.cli import app
from hullspot.core.geometry import iou_matrix
from hullspot.demo.harbour import Harbour
from hullspot.runtime.backends.choice import BACKENDS


def grid(west, north, across, down):
    return Affine(across, 0, west, 0, -down, north)


UTM = "EPSG:32648"
METRE_GRID = grid(500_000, 100_000, 1, 1)
MIN_SCORE = 0.4  # A ship near the taught threshold would come and go with rounding.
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


def write_area(path, *rings, kind="Polygon", crs=None):
    geometries = ({"type": kind, "coordinates": [ring] if kind == "Polygon" else ring} for ring in rings)
    document = {
        "type": "FeatureCollection",
        **({"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}),
        "features": [{"type": "Feature", "properties": {}, "geometry": geometry} for geometry in geometries],
    }
    path.write_text(json.dumps(document))
    return path


def ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def detect(*arguments):
    """The command, in this process, which is quicker. The result is like that of `tests.support.cli`."""
    result = CliRunner().invoke(app, ["detect", *map(str, arguments)])
    if isinstance(result.exception, hullspot.HullspotError):
        return SimpleNamespace(returncode=1, stdout=result.stdout, stderr=f"{result.stderr}error: {result.exception}")
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return SimpleNamespace(returncode=result.exit_code, stdout=result.stdout, stderr=result.stderr)


def recall(ships, found):
    return (iou_matrix(ships, found.corners).max(1, initial=0) > 0.5).mean()


def assert_finds(ships, found):
    """The ships are among the best finds."""
    assert recall(ships, found[: len(ships) + 2]) > 0.7


@contextmanager
def counting_runs(detector):
    backend = BACKENDS[detector.backend][1]
    with mock.patch.object(backend, "run", autospec=True, side_effect=backend.run) as run:
        yield run


@pytest.fixture(scope="module")
def detector(model):
    return hullspot.Detector(model, threads=1, min_score=MIN_SCORE)

"""Nodata, masks and unwritten blocks."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from tests.scene_files import UTM, deep, grid, write_scene
from tests.scenes.checks import PORT, assert_finds, counting_runs, pixels_of


@pytest.mark.parametrize("kind", ["nodata", "unmarked", "nan", "alpha", "mask"])
def test_a_collar_is_left_out_of_the_stretch_and_not_run_and_has_no_finds(detector, reference, tmp_path, kind):
    side = round(1500 / detector.info.scale)
    valid, values = np.zeros((640, 2 * side), bool), np.zeros((640, 2 * side, 3), np.float32)
    valid[:, :640], values[:, :640] = True, deep(PORT.pixels)
    valid &= np.add(*np.indices(valid.shape)) < 1000
    values[~valid] = {"nodata": 65535, "nan": np.nan, "unmarked": 0}.get(kind, 30_000)
    values = values if kind == "nan" else values.astype(np.uint16)
    if kind == "alpha":
        values = np.dstack([values, valid * np.uint16(65535)])
    profile = {"nodata": {"nodata": 65535}, "alpha": {"photometric": "RGB", "alpha": "YES"}}.get(kind, {})
    path = write_scene(tmp_path / "a.tif", values, **profile)
    if kind == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(valid)
    assert np.abs(pixels_of(path)[:300, :600] - reference[:300, :600]).mean() < 4
    with counting_runs(detector) as run:
        found = detector(path)
    assert run.call_count == 1 < len(detector.pipeline.plan(detector.open(path).raster).windows)
    assert_finds(PORT.ships[PORT.ships.sum(2).max(1) < 990], found)
    assert found.corners.sum(2).max() < 1005


def test_the_unwritten_blocks_of_a_sparse_scene_are_not_run(detector, tmp_path):
    shape = {"width": 9000, "height": 9000, "count": 3, "dtype": "uint16", "tiled": True, "sparse_ok": True}
    with rasterio.open(tmp_path / "a.tif", "w", **shape, crs=UTM, transform=grid(5e5, 1e5, 1, 1)) as scene:
        scene.write(np.moveaxis(deep(PORT.pixels), 2, 0), window=((0, 640), (0, 640)))
    with counting_runs(detector) as run:
        assert_finds(PORT.ships, detector(tmp_path / "a.tif"))
    assert run.call_count == 1


def test_a_scene_of_nothing_but_nodata_has_no_finds(detector, tmp_path):
    assert len(detector(write_scene(tmp_path / "a.tif", np.full((90, 90), np.nan, np.float32)))) == 0

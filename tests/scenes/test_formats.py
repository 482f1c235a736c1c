"""Raster formats, Sentinel products, band files and the time of a scene."""

import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.control import GroundControlPoint

from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.images import open_image, survey_image
from tests.detecting import detect
from tests.scene_files import LOSSLESS_JP2, UTM, deep, grid, with_nir, write_scene
from tests.scenes.checks import PORT, pixels_of
from tests.support import assert_refused, json_lines

S2_NAME = "S2B_MSIL2A_20240102T032129_N0510_R118_T48NUG_20240102T060000"
S1_NAME = "S1A_IW_GRDH_1SDV_20240102T224801_20240102T224826_051941_064692_1A2B"


@pytest.mark.parametrize(("name", "options"), [("a.jp2", LOSSLESS_JP2), ("a.vrt", {}), ("b.tif", {"driver": "COG"})])
def test_other_formats_give_the_same_pixels_and_place(reference, tmp_path, name, options):
    rasterio.shutil.copy(write_scene(tmp_path / "a.tif", deep(PORT.pixels)), tmp_path / name, **options)
    assert (pixels_of(tmp_path / name) == reference).all()
    assert survey_image(tmp_path / name)[1].to_crs(np.zeros(2), UTM).tolist() == [500_000, 100_000]


@pytest.fixture(scope="module")
def sentinel_2(tmp_path_factory):
    product = tmp_path_factory.mktemp("downloads") / f"{S2_NAME}.SAFE"
    images, values = product / "GRANULE/L2A_T48NUG_A035640_20240102T033000/IMG_DATA", deep(with_nir(PORT.pixels))
    values[:, :5] = 0
    coarse = {"transform": grid(500_000, 100_000, 2, 2), **LOSSLESS_JP2}
    for index, band in enumerate(("B02", "B03", "B04", "B08")):
        write_scene(images / f"R10m/T48NUG_20240102T032129_{band}_10m.jp2", values[..., index], **LOSSLESS_JP2)
    for band in ("B02", "B11"):
        write_scene(images / f"R20m/T48NUG_20240102T032129_{band}_20m.jp2", values[::2, ::2, 2], **coarse)
    (product / "manifest.safe").write_text("<XFDU/>")
    Image.new("RGB", (9, 9)).save(product / f"{S2_NAME}-ql.jpg")
    return product


def zipped(product, target, without="nothing"):
    with zipfile.ZipFile(target, "w") as archive:
        for file in (file for file in product.rglob("*") if without not in file.name):
            archive.write(file, file.relative_to(product.parent))
    return target


@pytest.mark.parametrize("form", ["folder", "zip", "manifest"])
def test_a_sentinel_2_product_is_one_scene_with_0_as_nodata(sentinel_2, reference, tmp_path, form):
    path = {"folder": sentinel_2, "manifest": sentinel_2 / "manifest.safe"}.get(form)
    path = path or zipped(sentinel_2, tmp_path / "download.zip")
    assert form == "manifest" or list_sources([str(path.parent)]) == [str(path)]
    frame = open_image(path)
    pixels, valid = frame.raster.read_valid(frame.raster.extent, 640, 640)
    assert (valid == (np.arange(640) >= 5)).all()
    assert np.abs(pixels - reference)[valid].mean() < 2
    assert frame.time_utc == "2024-01-02T03:21:29Z"


def test_bands_of_another_resolution_line_up(sentinel_2):
    pixels = pixels_of(sentinel_2, bands=("B11", "red", "green"))[:, 8:]
    assert np.corrcoef(pixels[..., 0].ravel(), pixels[..., 1].ravel())[0, 1] > 0.95


def test_a_product_that_lacks_a_band_file_is_refused(model, sentinel_2, tmp_path):
    assert_refused(detect(model, zipped(sentinel_2, tmp_path / "a.zip", without="B04")), "a.zip", "lacks", "red")
    content = zipped(sentinel_2, tmp_path / f"{S2_NAME}.zip").read_bytes()
    (tmp_path / f"{S2_NAME}.zip").write_bytes(content[: len(content) // 2])
    assert_refused(detect(model, tmp_path / f"{S2_NAME}.zip"), "cut short")


def test_a_sentinel_1_product_is_read_by_polarisation_and_control_points(tmp_path):
    points = [GroundControlPoint(y, x, 103 - x / 1e4, 1 + y / 1e4) for x in (0, 99, 200) for y in (0, 99, 200)]
    speckle = np.random.default_rng(0).rayleigh(40, (200, 200)).astype(np.uint16) + 1
    for row, polarisation in ((50, "vv"), (150, "vh")):
        values, name = speckle.copy(), f"s1a-iw-grd-{polarisation}-20240102t224801-20240102t224826-051941-001.tiff"
        values[row : row + 4, 50:70], values[:, :3] = 3000, 0
        write_scene(tmp_path / f"{S1_NAME}.SAFE/measurement" / name, values, gcps=points, crs="EPSG:4326")
    path = zipped(tmp_path / f"{S1_NAME}.SAFE", tmp_path / f"{S1_NAME}.zip")
    frame = open_image(path)
    assert (frame.raster.bands, frame.raster.stretch, frame.time_utc) == (("vv",), "radar", "2024-01-02T22:48:01Z")
    np.testing.assert_allclose(frame.raster.ground.to_crs(np.array([50, 150])), (102.995, 1.015), atol=1e-6)
    assert not frame.raster.read_valid(frame.raster.extent, 200, 200)[1][:, :3].any()
    assert pixels_of(path, taught_bands=("vh",))[151, 60, 0] == 255 > pixels_of(path)[151, 60, 0]


def test_one_file_for_each_band_is_one_scene_but_tiles_with_such_names_are_not(reference, tmp_path):
    for index, band in enumerate(("B04", "B03", "B02")):
        write_scene(tmp_path / f"port_{band}.tif", deep(PORT.pixels)[..., index])
        write_scene(tmp_path / f"tile_{band}.tif", PORT.pixels[:9, :9, 0], transform=grid(9 * index, 9, 1, 1))
    scene, *tiles = list_sources([str(tmp_path)])
    assert (scene, len(tiles)) == (str(tmp_path / "port_*.tif"), 3)
    assert list_sources(map(str, tmp_path.glob("port*"))) == [scene]
    assert (pixels_of(scene) == reference).all()


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.tif", {"ACQUISITION_TIME": "2024-01-02 11:21:29.5+08:00"}, "2024-01-02T03:21:29Z"),
        ("a.tif", {"ACQUISITION_TIME": "2024-01-01T23:51:29-0330"}, "2024-01-02T03:21:29Z"),
        ("a.tif", {"ACQUISITION_TIME": "2024-01-02 11:21:29 +08"}, "2024-01-02T03:21:29Z"),
        ("a_20240102T032129.tif", {"DATE": "2024-01-02"}, "2024-01-02T03:21:29Z"),
        ("a.tif", {"DATE": "2024-01-02"}, "2024-01-02"),
        ("a_20241399T000000.tif", {"TIFFTAG_DATETIME": "2025:05:05 10:00:00"}, None),
    ],
)
def test_the_time_is_that_of_acquisition(tmp_path, name, tags, expected):
    assert open_image(write_scene(tmp_path / name, PORT.pixels[:9, :9], tags=tags)).time_utc == expected


def test_each_awkward_sample_runs(model, data, tmp_path):
    result = detect(model, data / "formats/rasters", "--scale", 0.25, "-o", "-", "-o", tmp_path / "overviews")
    assert result.returncode == 0, result.stderr
    assert len(json_lines(result.stdout)) == len(list((tmp_path / "overviews").glob("*.jpg"))) == 7

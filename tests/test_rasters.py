"""Reading scenes: depths, bands, gaps, products, URLs and ground resolution."""

import json
import logging
import re
import shutil
import struct
import threading
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.control import GroundControlPoint

import hullspot
from hullspot.core.geometry import bounds
from hullspot.core.urls import without_secrets
from hullspot.runtime.scenes.bands import common_name
from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.frame import ArrayRaster, read_all
from hullspot.runtime.sources.images import open_image, survey_image
from hullspot.runtime.sources.reading import Reading
from hullspot.runtime.tiling import Window
from tests import scene_files
from tests.scene_files import assert_finds, counting_runs, deep, detect, grid, harbour, recall, write_scene
from tests.support import assert_refused, json_lines

detector = scene_files.detector
PORT = harbour(30)
BGRN = ("blue", "green", "red", "nir")
S2_NAME = "S2B_MSIL2A_20240102T032129_N0510_R118_T48NUG_20240102T060000"
S1_NAME = "S1A_IW_GRDH_1SDV_20240102T224801_20240102T224826_051941_064692_1A2B"
LOSSLESS_JP2 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}


def pixels_of(source, **reading):
    return read_all(open_image(source, Reading(**reading)).raster).astype(int)


def with_nir(rgb):
    return np.dstack([rgb[..., ::-1], rgb[..., 0] // 2 + 3])


def sea(side, seed=0):
    """Waves, and nothing else."""
    rng = np.random.default_rng(seed)
    swell = cv2.resize(rng.normal(0, 2.5, (side // 6, side // 6)), (side, side), interpolation=cv2.INTER_CUBIC)
    return np.clip((24, 66, 88) + swell[..., None] + rng.normal(0, 2.5, (side, side, 3)), 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The harbour's pixels, as they come from a plain 11-bit scene."""
    return pixels_of(write_scene(tmp_path_factory.mktemp("reference") / "a.tif", deep(PORT.pixels)))


@pytest.fixture(scope="module")
def scene_model(harbours, tmp_path_factory):
    """Taught on bands 3, 2 and 1 of four unnamed 16-bit ones. One scene is at 1 m, and the others at 0.5 m."""
    folder, labels = tmp_path_factory.mktemp("scene-shots"), json.loads((harbours / "shots.json").read_text())
    for image, metres in zip(labels["images"], (0.5, 0.5, 1.0), strict=True):
        rgb, zoom = np.array(Image.open(harbours / image["file_name"])), 0.5 / metres
        rgb = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        image.update(file_name=f"{image['id']}.tif", width=rgb.shape[1], height=rgb.shape[0])
        write_scene(folder / image["file_name"], deep(with_nir(rgb)), transform=grid(5e5, 1e5, metres, metres))
        for box in (one for one in labels["annotations"] if one["image_id"] == image["id"]):
            box.update({key: (np.array(box[key]) * zoom).tolist() for key in ("bbox", "segmentation")})
    (folder / "shots.json").write_text(json.dumps(labels))
    return hullspot.teach(folder / "shots.json", folder / "m.onnx", quick=True, bands="3,2,1").model


# Depth and stretch


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("12-bit.tif", deep(PORT.pixels, 16, 0)),
        ("offset.tif", deep(PORT.pixels, 8, 1200)),
        ("gain.tif", deep(PORT.pixels, 250, 0)),
        ("signed.tif", deep(PORT.pixels).astype(np.int16) - 900),
        ("reflectance.tif", PORT.pixels.astype(np.float32) / 700),
        ("double.tif", PORT.pixels / 3),
        ("wide.tif", PORT.pixels.astype(np.uint32) * 70_000),
        ("16-bit.png", deep(PORT.pixels)),
    ],
)
def test_depth_offset_and_gain_do_not_change_the_pixels(reference, tmp_path, name, values):
    if name.endswith(".png"):
        cv2.imwrite(str(tmp_path / name), values[..., ::-1])
    else:
        write_scene(tmp_path / name, values)
    assert np.abs(pixels_of(tmp_path / name) - reference).max() <= 1


def test_an_offset_of_1000_gives_the_same_finds(detector, tmp_path):
    old, new = (detector(write_scene(tmp_path / f"{at}.tif", deep(PORT.pixels, 8, at))) for at in (1, 1001))
    assert_finds(PORT.ships, old)
    np.testing.assert_allclose(np.sort(new.xyxy, 0), np.sort(old.xyxy, 0), atol=0.5)


def test_a_window_is_stretched_as_its_scene_is(reference, tmp_path):
    raster = open_image(write_scene(tmp_path / "a.tif", deep(PORT.pixels))).raster
    for left, top in ((0, 0), (600, 0), (0, 600), (600, 600)):
        part = raster.read(Window(left, top, left + 40, top + 40), 40, 40)
        assert (part == reference[top : top + 40, left : left + 40]).all()


def test_tiles_and_strips_give_the_same_pixels(tmp_path):
    values = deep(np.hstack([sea(1280), np.tile(PORT.pixels, (2, 2, 1))]))
    tiles, strips = (pixels_of(write_scene(tmp_path / f"{way}.tif", values, tiled=way)) for way in (True, False))
    assert (tiles == strips).all()


def test_a_scene_in_one_tall_strip_is_read_to_its_end(tmp_path):
    tall = np.tile(PORT.pixels[:, :32], (4, 1, 1))
    raster = open_image(write_scene(tmp_path / "a.tif", tall, blockysize=len(tall), compress="deflate")).raster
    assert (raster.read(Window(0, 2000, 32, 2100), 32, 100) == tall[2000:2100]).all()


def test_open_sea_stays_calm_and_its_ships_are_found(detector, tmp_path):
    pixels = sea(1920)
    assert len(detector(empty := write_scene(tmp_path / "empty.tif", deep(pixels)))) == 0
    assert pixels_of(empty).std((0, 1)).max() < 10
    for ship in PORT.ships[3:]:
        inside = cv2.fillConvexPoly(np.zeros((640, 640), np.uint8), ship.round().astype(np.int32), 1) > 0
        pixels[:640, :640][inside] = PORT.pixels[inside]
    assert_finds(PORT.ships[3:], detector(write_scene(tmp_path / "ships.tif", deep(pixels))))


def test_specks_of_nodata_all_over_a_sea_leave_it_calm(tmp_path):
    values = deep(sea(300)) * (np.random.default_rng(0).random((300, 300, 1)) > 0.05)
    assert pixels_of(write_scene(tmp_path / "a.tif", values, nodata=0)).std((0, 1)).max() < 10


def test_bright_cloud_over_half_the_scene_does_not_black_ships_out(detector, reference, tmp_path):
    billows = cv2.resize(np.random.default_rng(0).normal(9000, 900, (9, 9)), (640, 640), interpolation=cv2.INTER_CUBIC)
    cloud = np.dstack([billows] * 3) + deep(sea(640), 8, 0)
    path = write_scene(tmp_path / "a.tif", np.hstack([deep(PORT.pixels), cloud.astype(np.uint16)]))
    assert pixels_of(path)[:, :640].std() > 0.8 * reference.std()
    assert_finds(PORT.ships, detector(path))


def test_radar_looks_the_same_as_amplitude_power_and_decibels(tmp_path):
    power = np.random.default_rng(0).gamma(4.4, 0.01 / 4.4, (300, 300)).astype(np.float32)
    power[100:104, 100:130] = 2
    forms = {"amplitude": (np.sqrt(power) * 2000).astype(np.uint16), "power": power, "db": 10 * np.log10(power)}
    first, *others = (pixels_of(write_scene(tmp_path / f"{k}.tif", v, ["Sigma0_VV"])) for k, v in forms.items())
    assert first[102, 110, 0] == 255
    assert np.percentile(first, 99) < 64
    assert max(np.abs(other - first).max() for other in others) <= 1


# Bands


@pytest.mark.parametrize(
    "naming",
    [
        {"names": BGRN},
        {"names": ("B02", "B03", "B04", "B08")},
        {"names": ("Blue band", "Green band", "Red band", "Near-Infrared")},
        {"colours": ("blue", "green", "red", "undefined")},
    ],
)
def test_colours_follow_the_metadata(reference, tmp_path, naming):
    assert (pixels_of(write_scene(tmp_path / "a.tif", deep(with_nir(PORT.pixels)), **naming)) == reference).all()


def test_descriptions_count_before_the_rgba_that_gdal_gives_any_8_bit_bands(tmp_path):
    bands = with_nir(PORT.pixels)
    bands[:50, :, 3] = 0
    assert (pixels_of(write_scene(tmp_path / "a.tif", bands, BGRN)) == PORT.pixels).all()


def test_deep_near_infrared_that_is_tagged_as_alpha_marks_no_gaps(reference, tmp_path):
    bands = deep(np.dstack([PORT.pixels, PORT.pixels[..., 1]]))
    bands[:50, :, 3] = 0
    assert (pixels_of(write_scene(tmp_path / "a.tif", bands, photometric="RGB", alpha="YES")) == reference).all()


def test_one_band_is_grey_and_a_palette_is_looked_up(tmp_path):
    assert (pixels_of(write_scene(tmp_path / "grey.tif", PORT.pixels[..., 1])) == PORT.pixels[..., [1] * 3]).all()
    indexed = Image.fromarray(PORT.pixels).quantize()
    with rasterio.open(write_scene(tmp_path / "palette.tif", np.array(indexed)), "r+") as dataset:
        dataset.write_colormap(1, dict(enumerate(map(tuple, np.reshape(indexed.getpalette(), (-1, 3))))))
    assert (pixels_of(tmp_path / "palette.tif") == np.array(indexed.convert("RGB"))).all()


def test_unnamed_bands_ask_for_the_option(model, reference, tmp_path):
    path = write_scene(tmp_path / "a.tif", deep(with_nir(PORT.pixels)))
    assert_refused(detect(model, path), "a.tif", "4 bands", "--bands")
    assert_refused(detect(model, path, "--bands", "5,2,1"), "no band '5'")
    assert_refused(detect(model, path, "--bands", "1,2"), "one band or three")
    assert json_lines(detect(model, path, "--bands", "3,2,1").stdout)[0]["detections"]
    assert (pixels_of(path, bands=("3", "2", "1")) == reference).all()


@pytest.mark.parametrize(
    ("label", "scene", "name"),
    [
        ("B3", "LC08_L2SP_125059.TIF", "green"),
        ("SR_B3", "LE07_L2SP_125059.TIF", "red"),
        ("B3", "unknown.tif", "b3"),
        ("B4, central wavelength 665 nm", "S2A_stack.tif", "red"),
        ("Band 2", "a.tif", ""),
    ],
)
def test_a_numbered_band_has_a_colour_only_where_the_sensor_is_known(label, scene, name):
    assert common_name(label, scene) == name


def test_a_scene_without_a_taught_band_is_refused(tmp_path):
    Image.fromarray(PORT.pixels).save(tmp_path / "a.png")
    for path in (write_scene(tmp_path / "a.tif", PORT.pixels), tmp_path / "a.png"):
        with pytest.raises(hullspot.HullspotError, match="lacks the taught band nir"):
            pixels_of(path, taught_bands=("nir", "red", "green"))


# Gaps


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
    with rasterio.open(tmp_path / "a.tif", "w", **shape, crs=scene_files.UTM, transform=grid(5e5, 1e5, 1, 1)) as scene:
        scene.write(np.moveaxis(deep(PORT.pixels), 2, 0), window=((0, 640), (0, 640)))
    with counting_runs(detector) as run:
        assert_finds(PORT.ships, detector(tmp_path / "a.tif"))
    assert run.call_count == 1


def test_a_scene_of_nothing_but_nodata_has_no_finds(detector, tmp_path):
    assert len(detector(write_scene(tmp_path / "a.tif", np.full((90, 90), np.nan, np.float32)))) == 0


# Formats and products


@pytest.mark.parametrize(("name", "options"), [("a.jp2", LOSSLESS_JP2), ("a.vrt", {}), ("b.tif", {"driver": "COG"})])
def test_other_formats_give_the_same_pixels_and_place(reference, tmp_path, name, options):
    rasterio.shutil.copy(write_scene(tmp_path / "a.tif", deep(PORT.pixels)), tmp_path / name, **options)
    assert (pixels_of(tmp_path / name) == reference).all()
    assert survey_image(tmp_path / name)[1].to_crs(np.zeros(2), scene_files.UTM).tolist() == [500_000, 100_000]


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


# Bad files


def test_one_truncated_scene_of_a_hundred_is_named_and_the_others_are_written(model, tmp_path):
    whole = write_scene(tmp_path / "in/0.tif", deep(PORT.pixels[:64, :64])).read_bytes()
    for number in range(1, 100):
        (tmp_path / f"in/{number}.tif").write_bytes(whole[: len(whole) // 2] if number == 42 else whole)
    assert_refused(detect(model, tmp_path / "in", "--threads", 1, "-o", tmp_path / "f.jsonl"), "42.tif", "cut short")
    assert len(json_lines((tmp_path / "f.jsonl").read_text())) == 99


@pytest.mark.parametrize(("name", "options"), [("a.jp2", LOSSLESS_JP2), ("a.png", {"driver": "PNG"})])
def test_other_truncated_formats_are_refused(detector, tmp_path, name, options):
    whole = write_scene(tmp_path / name, deep(PORT.pixels), **options).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(hullspot.HullspotError, match="cut short"):
        detector(tmp_path / name)


def test_a_vrt_whose_file_has_gone_is_refused(detector, tmp_path):
    rasterio.shutil.copy(write_scene(tmp_path / "a.tif", PORT.pixels), tmp_path / "a.vrt")
    (tmp_path / "a.tif").unlink()
    with pytest.raises(hullspot.HullspotError, match=r"a\.tif"):
        detector(tmp_path / "a.vrt")


@pytest.mark.parametrize(("side", "word"), [(2**31 - 1, "cannot read|claims"), (900_000, "claims"), (99_000, "")])
def test_a_header_that_claims_an_absurd_size_is_refused(detector, tmp_path, side, word):
    fields = {256: side, 257: side, 258: 16, 259: 8, 262: 1, 273: 8, 278: side, 279: 4}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<IH", 8, len(fields)) + entries + bytes(4))
    with pytest.raises(hullspot.HullspotError, match=word or None):
        detector(tmp_path / "a.tif")


# URLs


@pytest.fixture
def server(tmp_path):
    """Serves ranges of the files in tmp_path, on loopback, to those who give its token."""

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            file = tmp_path / self.path[1:].partition("?")[0]
            if not (file.is_file() and self.path.endswith("sig=s3cret") and "Authorization" in self.headers):
                return self.send_error(403)
            content, wanted = file.read_bytes(), re.findall(r"\d+", self.headers.get("Range", ""))
            part = content[int(wanted[0]) : int(wanted[1]) + 1] if wanted else content
            self.send_response(206 if wanted else 200)
            if wanted:
                self.send_header("Content-Range", f"bytes {wanted[0]}-{int(wanted[0]) + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            if self.command == "GET":
                listener.sent += self.wfile.write(part)
            return None

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        listener.sent, listener.url = 0, f"http://ann:s3cret@127.0.0.1:{listener.server_port}/{{}}?sig=s3cret".format
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        yield listener
        listener.shutdown()


def test_a_cog_is_read_over_http_by_its_windows(server, tmp_path):
    path = write_scene(tmp_path / "a.tif", np.tile(PORT.pixels, (3, 3, 1)), driver="COG", overviews="NONE")
    assert (open_image(server.url("a.tif")).raster.read(Window(0, 0, 99, 99), 99, 99) == PORT.pixels[:99, :99]).all()
    assert 0 < server.sent < path.stat().st_size / 5


def test_credentials_reach_no_log_or_output(model, detector, server, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    whole = write_scene(tmp_path / "a.tif", PORT.pixels, driver="COG").read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    outputs = [f"-o{tmp_path}/out/f{suffix}" for suffix in (".jsonl", ".csv", ".geojsonl", ".gpkg", "/")]
    result = detect(model, *map(server.url, ("a.tif", "cut.tif", "gone.tif")), "--resume", *outputs)
    assert result.stderr.count("error:") == 2
    assert json_lines((tmp_path / "out/f.jsonl").read_text())[0]["detections"]
    with pytest.raises(hullspot.HullspotError) as raised:
        detector(server.url("cut.tif"))
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    written = [f"{file} {file.read_bytes()}" for file in files]
    said = [result.stderr, caplog.text, *capfd.readouterr(), *traceback.format_exception(raised.value)]
    assert not [text[:300] for text in written + said if "s3cret" in text]


def test_a_url_in_place_of_a_file_keeps_its_secrets(model, tmp_path):
    url, scene = "http://ann:s3cret@127.0.0.1/a.tif?sig=s3cret", write_scene(tmp_path / "a.tif", PORT.pixels[:9, :9])
    for result in (detect(model, f"/vsicurl/{url}"), detect(model, scene, "--within", url)):
        assert_refused(result, "No such file")
        assert "s3cret" not in result.stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rtsp://ann:p@ss/w rd@cam:554/a?channel=1&key=x", "rtsp://cam:554/a?channel=1&key=***"),
        ("cannot open 'https://token@host/a@2x.tif?abc'.", "cannot open 'https://host/a@2x.tif?***'."),
        ("rtsp://cam/user=ann_password=x_y_channel=1", "rtsp://cam/user=ann_password=***_channel=1"),
        ("cannot read rtsp:/ann:s3cret@cam/a: gone", "cannot read rtsp://cam/a: gone"),
        ("ports/a@b.tif?", "ports/a@b.tif?"),
    ],
)
def test_secrets_are_taken_out_of_urls(text, expected):
    assert without_secrets(text) == expected


# Ground resolution, and what a model remembers


def at_resolution(path, across_m, down_m, **profile):
    """The harbour, whose own pixels count as 0.5 m."""
    rgb = cv2.resize(PORT.pixels, None, fx=0.5 / across_m, fy=0.5 / down_m, interpolation=cv2.INTER_AREA)
    write_scene(path, deep(with_nir(rgb)), **({"transform": grid(5e5, 1e5, across_m, down_m)} | profile))
    return PORT.ships * (0.5 / across_m, 0.5 / down_m)


def test_a_model_remembers_its_bands_stretch_and_resolution(scene_model, model):
    info, plain = (hullspot.Detector(each).info for each in (scene_model, model))
    assert (info.bands, info.stretch) == (("3 of 4", "2 of 4", "1 of 4"), "optical")
    assert info.gsd_m == pytest.approx(0.5 / 0.9996, abs=1e-4)
    assert info.classes[0].length_px == pytest.approx(plain.classes[0].length_px, abs=0.1)


@pytest.mark.parametrize(
    ("across_m", "down_m", "profile"),
    [
        (1, 1, {}),
        (0.125, 0.125, {}),
        # At 60° north, a unit of Web Mercator is half a metre, and a degree of longitude is half one of latitude.
        (0.5, 0.5, {"crs": "EPSG:3857", "transform": grid(0, 8_399_738, 1, 1)}),
        (0.5, 1, {"crs": "EPSG:4326", "transform": grid(5, 60, 1 / 111_412, 1 / 111_412)}),
    ],
)
def test_a_scene_is_resampled_to_the_taught_resolution(scene_model, tmp_path, across_m, down_m, profile):
    ships, detector = (
        at_resolution(tmp_path / "a.tif", across_m, down_m, **profile),
        hullspot.Detector(scene_model, min_score=0.3),
    )
    scale = detector.pipeline.plan(detector.open(tmp_path / "a.tif").raster).scale
    assert np.array(scale) / detector.info.scale == pytest.approx((across_m / 0.5, down_m / 0.5), rel=0.01)
    assert recall(ships, detector(tmp_path / "a.tif")) > 0.7


def test_gsd_gives_the_resolution_of_a_plain_image(scene_model, model):
    large = cv2.resize(PORT.pixels, None, fx=4, fy=4)
    detector = hullspot.Detector(scene_model, min_score=0.3, gsd=0.125)
    assert detector.pipeline.plan(ArrayRaster(large)).scale == pytest.approx([detector.info.scale / 4] * 2, rel=0.01)
    assert recall(PORT.ships * 4, detector(large)) > 0.7
    with pytest.raises(hullspot.HullspotError, match="Teach with --gsd"):
        hullspot.Detector(model, gsd=0.125)


def test_a_scene_that_is_far_too_coarse_or_has_other_bands_is_refused(scene_model, tmp_path):
    at_resolution(tmp_path / "a.tif", 1, 1, transform=grid(5e5, 1e5, 300, 300))
    assert_refused(detect(scene_model, tmp_path / "a.tif"), "a.tif", "300 m", "--scale")
    assert_refused(detect(scene_model, write_scene(tmp_path / "b.tif", PORT.pixels)), "lacks the taught bands 3 of 4")


def test_eval_reads_scenes_as_detect_does(scene_model, tmp_path):
    boxes = bounds(at_resolution(tmp_path / "a.tif", 1, 1))
    shutil.copy(tmp_path / "a.tif", tmp_path / "cut.tif")
    with (tmp_path / "cut.tif").open("r+b") as file:
        file.truncate(99_000)
    labels = {
        "images": [{"id": 1, "file_name": "a.tif"}, {"id": 2, "file_name": "cut.tif"}],
        "categories": [{"id": 1, "name": hullspot.Detector(scene_model).info.names[0]}],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": 1, "bbox": [*box[:2], *(box[2:] - box[:2])]}
            for n, box in enumerate(boxes)
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(labels))
    result = hullspot.evaluate(scene_model, tmp_path / "a.json")
    assert result.ap50 > 0.8
    assert ["cut.tif" in failure for failure in result.failures] == [True]


@pytest.mark.parametrize("band", ["vh", "B01"])
def test_a_lone_minor_band_does_not_stand_in_for_grey(tmp_path, band):
    path = write_scene(tmp_path / f"port_{band}.tif", PORT.pixels[:64, :64, 0])
    with pytest.raises(hullspot.HullspotError, match="lacks the taught band grey"):
        pixels_of(path, taught_bands=("grey",))
    assert pixels_of(path, taught_bands=(band.lower(),)).shape == (64, 64, 3)

"""From deep pixels to 8 bits."""

import cv2
import numpy as np
import pytest

from hullspot.runtime.sources.images import open_image
from hullspot.runtime.tiling import Window
from tests.scene_files import deep, write_scene
from tests.scenes.checks import PORT, assert_finds, pixels_of


def sea(side, seed=0):
    """Waves, and nothing else."""
    rng = np.random.default_rng(seed)
    swell = cv2.resize(rng.normal(0, 2.5, (side // 6, side // 6)), (side, side), interpolation=cv2.INTER_CUBIC)
    return np.clip((24, 66, 88) + swell[..., None] + rng.normal(0, 2.5, (side, side, 3)), 0, 255).astype(np.uint8)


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

"""Which bands are read as red, green and blue."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image

import hullspot
from hullspot.runtime.scenes.bands import common_name
from tests.detecting import detect
from tests.scene_files import deep, with_nir, write_scene
from tests.scenes.checks import PORT, pixels_of
from tests.support import assert_refused, json_lines

BGRN = ("blue", "green", "red", "nir")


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


@pytest.mark.parametrize("band", ["vh", "B01"])
def test_a_lone_minor_band_does_not_stand_in_for_grey(tmp_path, band):
    path = write_scene(tmp_path / f"port_{band}.tif", PORT.pixels[:64, :64, 0])
    with pytest.raises(hullspot.HullspotError, match="lacks the taught band grey"):
        pixels_of(path, taught_bands=("grey",))
    assert pixels_of(path, taught_bands=(band.lower(),)).shape == (64, 64, 3)

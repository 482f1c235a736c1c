"""Ground resolution, and what a model remembers of its scenes."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import hullspot
from hullspot.core.geometry import bounds
from hullspot.runtime.sources.frame import ArrayRaster
from tests.detecting import detect
from tests.scene_files import (
    deep,
    grid,
    with_nir,
    write_scene,
)
from tests.scenes.checks import PORT
from tests.support import assert_refused, recall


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

"""Checks on the benchmark imagery. They skip without HULLSPOT_DATA."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import hullspot
from benches.label_formats import Box
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.images import survey_image
from tests.support import cli


@pytest.mark.parametrize(("task", "oriented"), [("sar", False), ("ship_types", True)])
def test_eval_agrees_with_the_independent_scorer(data, tmp_path, task, oriented):
    model = hullspot.teach(data / f"tasks/{task}/shots_k5_d0.json", tmp_path / "m.onnx", data, quick=True).model
    labels = data / f"tasks/{task}/val.json"
    images = [data / image["file_name"] for image in json.loads(labels.read_text())["images"]]
    cli("detect", model, *images, "--min-score", 0.001, "-o", tmp_path / "f.jsonl")
    scorer = [sys.executable, data.parent / "score.py", labels, tmp_path / "f.jsonl", *["--oriented"] * oriented]
    theirs = json.loads(subprocess.check_output(scorer))
    ours = json.loads(cli("eval", model, labels, "--images", data, "--json").stdout)
    ours = ours["oriented"] if oriented else ours
    assert ours["ap50"] > 0.1
    assert (ours["ap50"], ours["ap50_11point"]) == pytest.approx((theirs["ap"], theirs["ap07"]), abs=0.001)


@pytest.mark.parametrize(("folder", "task"), [("nwpu/ground truth", "nwpu"), ("sar", "sar")])
def test_a_real_set_s_own_files_agree_with_its_coco_form(data, folder, task):
    own = {image.path.name: image for image in read_labels(data / folder).images}
    for image in read_labels(data / "tasks" / task / "test.json", data).images:
        assert own[image.path.name].path.samefile(image.path)
        assert sorted((one.name, *one.xyxy) for one in own[image.path.name].labels) == sorted(
            (one.name, *one.xyxy) for one in image.labels
        )


def test_real_dota_hrsc_and_dior_files_are_read(data, tmp_path):
    dota = read_labels(data / "formats/dota")
    assert (dota.classes, len(dota.images[0].labels)) == (("small-vehicle", "large-vehicle"), 64)
    assert all(label.oriented for _, label in dota.examples())
    ((image, carrier),) = read_labels(data / "formats/hrsc2016").examples()
    assert (image.open().extent.width, carrier.name) == (1146, "Admiral Kuznetsov aircraft carrier")
    bow_to_stern = (carrier.corners[[[0, 3], [1, 2]]].mean(1)).ravel()
    np.testing.assert_allclose(bow_to_stern[:2], (344, 55), atol=6)  # The file marks the bow apart from the box.
    Image.new("RGB", (800, 800)).save(tmp_path / "00003.jpg")
    for folder in (data / "formats/dior").iterdir():
        ((_, station),) = read_labels(folder, tmp_path).examples()
        assert (station.name, station.xyxy.tolist()) == ("trainstation", [309, 426, 520, 481])


@pytest.mark.parametrize("name", ["antimeridian", "control_points_only", "nodata_collar"])
def test_a_layer_in_wgs84_lands_on_the_pixels_of_an_awkward_scene(data, tmp_path, name):
    extent, ground = survey_image(scene := data / f"formats/rasters/{name}.tif")
    boxes = [Box("ship", share * extent.width, extent.height / 2, 30, 10, 40) for share in (0.01, 0.5, 0.99)]
    rings = ground.to_crs(np.array([box.corners for box in boxes])).tolist()
    features = [{"geometry": {"type": "Polygon", "coordinates": [ring]}} for ring in rings]
    (tmp_path / "ship.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    labels = read_labels(tmp_path / "ship.geojson", scene)
    assert labels.classes == ("ship",)
    np.testing.assert_allclose([one.outline for _, one in labels.examples()], [box.corners for box in boxes], atol=0.5)

"""`teach` from the starter: what it learns, and what it refuses."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

import hullspot
from hullspot.core.geometry import upright_iou
from hullspot.demo.harbour import Harbour
from hullspot.demo.run import write_harbours
from hullspot.train.checkpoint import STARTER, Checkpoint
from tests.support import assert_refused, cli, edited, iou_matrix


def drop_outlines(document):
    for annotation in document["annotations"]:
        del annotation["segmentation"]


def test_quick_teaching_finds_ships_it_was_not_shown_and_changes_only_the_head(taught, harbours):
    result = hullspot.evaluate(taught.model, harbours / "unseen.json")
    assert result.oriented["container ship"].ap50 > 0.85
    assert (taught.shots.checked, taught.shots.missed) == (5, ())
    before, after = (Checkpoint.load(path).model.state_dict() for path in (STARTER, taught.checkpoint))
    assert sorted(name for name in before if not torch.equal(before[name], after[name])) == [
        "head.boxes.bias",
        "head.boxes.weight",
        "vectors",
    ]


def test_fitting_the_class_weights_does_not_import_pytorch_s_compiler():
    program = """
import sys, torch
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.train.teaching.fitting import _fit_vectors
model = Checkpoint.load(STARTER).model
classes, channels = model.vectors.shape
_fit_vectors(model, [], torch.rand(9, channels), torch.rand(9, classes), torch.ones(9))
sys.exit("torch._dynamo" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_model_says_what_it_holds(taught):
    fields = json.loads(cli("info", taught.model, "--json").stdout)
    assert (fields["format_version"], fields["precision"], fields["bands"]) == (1, "int8", ["red", "green", "blue"])
    assert [(one["name"], one["oriented"]) for one in fields["classes"]] == [("container ship", True)]
    assert "Research only" in fields["terms"]
    assert "container ship" in cli("info", taught.checkpoint).stdout


def test_unlabelled_ships_are_background_only_if_the_labels_are_exhaustive(taught, harbours, tmp_path):
    strict = hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", quick=True, exhaustive=True)
    harbour = Harbour(10)

    def typical_score(model):
        found = hullspot.Detector(model, min_score=0.01)(harbour.pixels)
        return np.median(((iou_matrix(harbour.ships, found.corners) > 0.5) * found.scores).max(1))

    assert typical_score(taught.model) > 0.5
    assert typical_score(strict.model) < typical_score(taught.model) - 0.05


def test_background_images_remove_a_false_alarm(taught, harbours, tmp_path):
    lookalikes = cv2.cvtColor(Harbour(50).pixels, cv2.COLOR_RGB2GRAY)
    cv2.imwrite(str(tmp_path / "grey.png"), lookalikes)
    wiser = hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", quick=True, background=tmp_path / "grey.png")
    before, after = (
        hullspot.Detector(model, min_score=0.01)(lookalikes).scores[:5] for model in (taught.model, wiser.model)
    )
    assert after.mean() < before.mean() - 0.1
    assert hullspot.evaluate(wiser.model, harbours / "unseen.json").ap50 > 0.8


def test_default_teaching_learns_another_sensor_from_upright_boxes(published_weights, tmp_path):
    def through_sensor(seed):
        harbour = Harbour(seed)
        harbour.pixels = np.dstack([255 - harbour.pixels[..., 2]] * 3)
        return harbour

    shots = write_harbours(tmp_path, "shots", [through_sensor(seed) for seed in range(3)], (2, 2, 1))
    unseen = write_harbours(tmp_path, "unseen", [through_sensor(seed) for seed in range(60, 64)])
    taught = hullspot.teach(edited(shots, shots, drop_outlines), tmp_path / "m.onnx", steps=60)
    result = hullspot.evaluate(taught.model, unseen)
    assert not taught.info.classes[0].oriented
    before, after = (Checkpoint.load(path).model.backbone.stem.conv.weight for path in (STARTER, taught.checkpoint))
    assert not torch.equal(before, after)
    assert result.ap50 > 0.85
    assert result.oriented["container ship"].ap50 > 0.6


def test_a_single_shot_that_fills_its_image_teaches(tmp_path):
    harbour = Harbour(1)
    left, top = harbour.ships[-1].min(0).astype(int)
    right, bottom = harbour.ships[-1].max(0).astype(int)
    cv2.imwrite(str(tmp_path / "chip.png"), harbour.pixels[top:bottom, left:right, ::-1])
    box = [0, 0, int(right - left), int(bottom - top)]
    document = {
        "images": [{"id": 1, "file_name": "chip.png"}],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box}],
    }
    (tmp_path / "shots.json").write_text(json.dumps(document))
    taught = hullspot.teach(tmp_path / "shots.json", tmp_path / "m.onnx", quick=True)
    found = hullspot.Detector(taught.model)(harbour.pixels)
    assert upright_iou(np.array([left, top, right, bottom]), found.xyxy).max() > 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document["images"][1].update(file_name="gone.jpg"), "gone.jpg"),
        (lambda document: document["images"][1].update(file_name="shots.json"), "not a raster"),
        (lambda document: document["annotations"].clear(), "no boxes"),
        (lambda document: document["annotations"][0].update(bbox=[5, 5, 1, 1], segmentation=[]), "1 x 1 px .* small"),
    ],
)
def test_bad_labels_are_refused_and_the_earlier_model_stays(harbours, tmp_path, change, message):
    labels = edited(harbours / "shots.json", tmp_path / "shots.json", change)
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(hullspot.HullspotError, match=message):
        hullspot.teach(labels, tmp_path / "m.onnx", harbours, quick=True)
    assert (tmp_path / "m.onnx").read_text() == "earlier"


def test_a_shot_cannot_be_background_too(harbours, tmp_path):
    with pytest.raises(hullspot.HullspotError, match="holds a shot"):
        hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", quick=True, background=harbours / "shots")


def test_a_base_checkpoint_is_never_overwritten(taught, harbours, tmp_path):
    base = shutil.copy(STARTER, tmp_path / "base.safetensors")
    with pytest.raises(hullspot.HullspotError, match="may be a base model"):
        hullspot.teach(harbours / "shots.json", tmp_path / "base.onnx", quick=True)
    shutil.copy(taught.model, tmp_path / "base.onnx")
    with pytest.raises(hullspot.HullspotError, match="overwritten"):
        hullspot.teach(harbours / "shots.json", tmp_path / "base.onnx", quick=True, base=base)


def test_a_pickle_is_not_loaded_as_a_checkpoint(harbours, tmp_path):
    torch.save({"weights": torch.zeros(3)}, tmp_path / "base.pt")
    result = cli("teach", harbours / "shots.json", "--quick", "--base", tmp_path / "base.pt", "-o", tmp_path / "m.onnx")
    assert_refused(result, "base.pt", "not a whole checkpoint")


def test_a_missing_teacher_names_the_ways_out(harbours, tmp_path):
    result = cli(
        "teach", harbours / "shots.json", "-o", tmp_path / "m.onnx", env={"HULLSPOT_PRETRAINED": str(tmp_path)}
    )
    assert_refused(result, "--quick", "HULLSPOT_PRETRAINED")


def test_a_model_given_as_the_base_points_to_its_checkpoint(model, harbours, tmp_path):
    with pytest.raises(hullspot.HullspotError, match=r"Give its checkpoint, .*ships\.safetensors"):
        hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", quick=True, base=model)

"""Correcting a model and adding to it."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import hullspot
from hullspot.core.geometry import bounds, fill, upright_iou
from hullspot.demo.harbour import Harbour
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.labels.shots.check import check_shots
from hullspot.labels.shots.memory import recall, remember
from hullspot.runtime.backends.choice import open_backend
from hullspot.runtime.sources.frame import read_all
from hullspot.train.checkpoint import Checkpoint
from tests.support import cli, edited, rectangle

SHIP = "container ship"


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), rgb[..., ::-1])
    return path


def with_tanks(seed):
    """A harbour with round tanks on its water, white and rust-red in turn, and their boxes."""
    harbour, rng, boxes = Harbour(seed), np.random.default_rng(seed), []
    while len(boxes) < 6:
        (x, y), radius = rng.integers(40, 600, 2).tolist(), int(rng.integers(19, 25))
        box = np.array([x - radius, y - radius, x + radius + 1, y + radius + 1], float)
        if not upright_iou(np.array([*bounds(harbour.ships), *boxes]), box).any():
            cv2.circle(
                harbour.pixels, (x, y), radius, [(235, 235, 230), (150, 60, 30)][len(boxes) % 2], -1, cv2.LINE_AA
            )
            cv2.circle(harbour.pixels, (x, y), radius // 2, (90, 90, 90), 2, cv2.LINE_AA)
            boxes.append(box)
    return harbour, np.array(boxes)


def jetties():
    """Planked jetties of the ships' size on open water, which the ship model half takes for ships."""
    pixels, rng = np.full((640, 640, 3), (24, 66, 88), np.uint8), np.random.default_rng(0)
    for x, y in np.mgrid[80:640:160, 80:640:160].reshape(2, -1).T:
        degrees = rng.uniform(0, 180)
        fill(pixels, rectangle(x, y, 100, 17, degrees), 150, 120, 80)
        for step in np.arange(-44, 45, 11) * np.exp(1j * np.radians(degrees)):
            fill(pixels, rectangle(x + step.real, y + step.imag, 3, 15, degrees), 225, 215, 190)
    return cv2.GaussianBlur(pixels, (0, 0), 0.7)


@pytest.fixture(scope="module")
def added(taught, tmp_path_factory):
    """The ship model, taught tanks of two colours from a YOLO file whose ships are unlabelled."""
    folder = tmp_path_factory.mktemp("added")
    harbour, boxes = with_tanks(30)
    save(folder / "a.png", harbour.pixels)
    shares = np.column_stack([boxes[:, :2] + boxes[:, 2:], 2 * (boxes[:, 2:] - boxes[:, :2])]) / 1280
    (folder / "a.txt").write_text("".join(f"0 {' '.join(map(str, row))}\n" for row in shares))
    (folder / "classes.txt").write_text("油罐\n", "utf-8")
    base = shutil.copy(taught.checkpoint, folder)
    return hullspot.teach(folder, folder / "both.onnx", base=base, quick=True, exhaustive=True, shots=5)


def test_a_class_is_added_and_the_earlier_one_stays(taught, added, harbours):
    assert added.info.names == (SHIP, "油罐")
    assert (added.shots.checked, added.shots.missed, added.shots.confused) == (10, (), ())
    before, after = (hullspot.evaluate(one.model, harbours / "unseen.json").ap50 for one in (taught, added))
    assert after > before - 0.02


def test_both_looks_of_a_class_are_found_at_its_threshold(added):
    harbour, boxes = with_tanks(31)
    found = hullspot.Detector(added.model)(harbour.pixels)
    hits = (upright_iou(boxes[:, None], found[found.class_ids == 1].xyxy) > 0.5).any(1)
    assert hits[0::2].sum() >= 2 and hits[1::2].sum() >= 2


def test_the_stored_threshold_is_near_the_best(taught, harbours):
    curve = hullspot.evaluate(taught.model, harbours / "unseen.json").curves[SHIP]
    assert curve.at(taught.info.classes[0].threshold)[2] > curve.f1.max() - 0.1


def test_the_check_names_what_is_missed_confused_and_still_found(added, tmp_path):
    harbour, _ = with_tanks(30)
    found = hullspot.Detector(added.model)(harbour.pixels)
    ships, tanks = (found[found.class_ids == class_id].xyxy for class_id in (0, 1))
    labels = [Label(SHIP, box) for box in ships[:3]] + [Label("油罐", box) for box in (*tanks[:3], ships[3])]
    labels.append(Label(SHIP, np.array([1.0, 2, 30, 40])))
    image = LabelledImage(
        save(tmp_path / "a.png", harbour.pixels), (*labels,), negatives=(Label("background", ships[0]),)
    )
    backend = open_backend("onnxruntime", added.model.read_bytes())
    lines = str(check_shots(backend, added.info, Labels(tmp_path, (image,), added.info.names))).splitlines()
    assert lines[0] == "The exported model finds 6 of the 8 shots checked."
    assert lines[1].startswith(f"  Missed: the 29 x 38 px '{SHIP}' box at (1, 2)")
    assert lines[2].startswith("  Confused: ") and "'油罐' box" in lines[2] and f"taken for '{SHIP}'" in lines[2]
    assert lines[4].startswith("  False alarm: ")


def test_finds_marked_as_background_are_gone_after_teaching_again(taught, harbours, tmp_path):
    save(tmp_path / "jetties.png", pixels := jetties())
    result = cli("detect", taught.model, "jetties.png", "--min-score", 0.2, "-o", "finds.json", cwd=tmp_path)
    assert result.returncode == 0
    finds = tmp_path / "finds.json"
    edited(finds, finds, lambda document: document["categories"][0].update(name="Background"))
    wiser = hullspot.teach(finds, tmp_path / "m.onnx", base=taught.checkpoint, quick=True)
    assert wiser.shots.negatives >= 5
    assert len(hullspot.Detector(wiser.model, min_score=0.2)(pixels)) <= 0.2 * wiser.shots.negatives
    before, after = (hullspot.evaluate(one.model, harbours / "unseen.json").ap50 for one in (taught, wiser))
    assert after > before - 0.05


def test_chips_teach_and_one_of_three_pixels_is_named_as_missed(tmp_path):
    harbour = Harbour(1)
    for number, (left, top, right, bottom) in enumerate(bounds(harbour.ships[:5]).round().astype(int)):
        save(tmp_path / f"chips/ship/{number}.png", harbour.pixels[top:bottom, left:right])
    save(tmp_path / "chips/ship/speck.png", harbour.pixels[:3, :3])
    save(tmp_path / "chips/background/sea.png", np.full((200, 200, 3), (24, 66, 88), np.uint8))
    taught = hullspot.teach(tmp_path / "chips", tmp_path / "m.onnx", quick=True)
    assert any("3 x 3 px" in shot and "speck.png" in shot for shot in taught.shots.missed)
    found = hullspot.Detector(taught.model)(Harbour(2).pixels)
    assert (upright_iou(bounds(Harbour(2).ships)[:, None], found.xyxy) > 0.5).any(1).mean() > 0.7


def test_a_class_that_does_not_suit_the_base_s_scale_is_named(taught, tmp_path):
    save(tmp_path / "port/a.png", np.zeros((900, 900, 3), np.uint8))
    with pytest.raises(hullspot.HullspotError, match=r"'port' would be \d+ px long"):
        hullspot.teach(tmp_path, tmp_path / "m.onnx", base=taught.checkpoint, quick=True)


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_remembered_patches_keep_each_shot_once_on_its_own_pixels(tmp_path, scale):
    pixels, boxes = np.zeros((1500, 2000, 3), np.uint8), [(0, 5), (40, 60), (150, 100), (1950, 1460)]
    for x, y in boxes:
        pixels[y : y + 30, x : x + 50] = 255
    shots = tuple(Label("ship", np.array([x, y, x + 50, y + 30], float)) for x, y in boxes)
    labels = Labels(tmp_path, (LabelledImage(save(tmp_path / "a.png", pixels), shots),), ("ship",))
    kept = list(Labels(tmp_path, tuple(recall(remember(labels, [], scale), tmp_path, ("ship",))), ("ship",)).examples())
    assert len(kept) == 4
    for image, label in kept:
        left, top, right, bottom = label.xyxy.astype(int)
        assert read_all(image.open())[top:bottom, left:right].mean() > 235


def test_a_damaged_memory_is_refused(taught, harbours, tmp_path):
    whole = Checkpoint.load(taught.checkpoint)
    replace(whole, memory=whole.memory.replace(b'"size": [', b'"size": [9999')).save(tmp_path / "base.safetensors")
    with pytest.raises(hullspot.HullspotError, match=r"base\.safetensors are damaged"):
        hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", base=tmp_path / "base.safetensors", quick=True)

"""Correcting a model, adding to it, and the files and pages that people do it with."""

import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

import hullspot
from hullspot.core.geometry import bounds, corners_of_xyxy, fill, upright_iou
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.demo.harbour import Harbour
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import evaluate
from hullspot.labels.scoring.report import report_page
from hullspot.labels.scoring.review import Review
from hullspot.labels.shots.check import check_shots
from hullspot.labels.shots.memory import recall, remember
from hullspot.runtime.backends.choice import open_backend
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.sources.frame import ArrayRaster, Frame, read_all
from hullspot.train.checkpoint import Checkpoint
from tests.support import cli, detections, edited, rectangle

SHIP, HOSTILE = "container ship", '<img src=x onerror="alert(1)">船'
INFO = ModelInfo((ClassInfo(HOSTILE, 0.5, True, (40, 60)), ClassInfo("tank", 0.5, False, (20, 30))), 1.0)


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


def write_finds(target, frames):
    with open_writers(
        [str(target)], [frame.source for frame, _ in frames], target.parent / "m.onnx", INFO, None
    ) as writers:
        for frame, found in frames:
            writers[0].write(frame, found)


@pytest.fixture
def frames(tmp_path):
    """Two images of one stem, and one without finds. The oriented class's only box happens to be upright."""
    pixels = np.zeros((100, 200, 3), np.uint8)
    found = detections(
        [rectangle(50.25, 40, 60, 10, 1), rectangle(150, 50, 30, 20, 40)], [0.95, 0.62], [0, 1], INFO.names
    )
    names = ("in/港 <b>.png", "in/港 <b>.jpg", "in/more/c.png")
    sources = [str(save(tmp_path / name, pixels)) for name in names]
    return [
        (Frame(ArrayRaster(pixels), source), some)
        for source, some in zip(sources, (found, found[1], found[:0]), strict=True)
    ]


@pytest.mark.parametrize("name", ["out/finds.json", "out/finds.labelme"])
def test_a_round_trip_through_a_label_file_loses_nothing(frames, tmp_path, name):
    write_finds(tmp_path / name, frames)
    images = {str(image.path.resolve()): image for image in read_labels(tmp_path / name).images}
    assert len(images) == 3
    for frame, found in frames:
        labels = images[frame.source].labels
        assert [(label.name, label.oriented) for label in labels] == [(name, name == HOSTILE) for name in found.names]
        for label, xyxy, corners in zip(labels, found.xyxy, found.corners, strict=True):
            np.testing.assert_allclose(label.xyxy, xyxy, atol=0.011)
            if label.oriented:
                np.testing.assert_allclose(label.outline, corners, atol=0.011)


def test_pycocotools_reads_the_finds(frames, tmp_path):
    write_finds(tmp_path / "finds.json", frames)
    peer = COCO(tmp_path / "finds.json")
    assert [peer.anns[key]["score"] for key in peer.getAnnIds(imgIds=1)] == [0.95, 0.62]
    assert peer.annToMask(peer.anns[1]).sum() == pytest.approx(600, rel=0.05)


@pytest.mark.parametrize(
    "correct",
    [lambda text: json.dumps(json.loads(text)), lambda text: text.replace('"category_id": 1', '"category_id": 2')],
    ids=["in a tool", "in a text editor"],
)
def test_corrections_are_never_overwritten(frames, tmp_path, correct):
    for name in ("finds.json", "finds.json", "finds.labelme"):
        write_finds(tmp_path / name, frames)
    corrected = correct((tmp_path / "finds.json").read_text())
    (tmp_path / "finds.json").write_text(corrected)
    for name in ("finds.json", "finds.labelme"):
        with pytest.raises(hullspot.HullspotError, match="may hold"):
            write_finds(tmp_path / name, frames)
    assert (tmp_path / "finds.json").read_text() == corrected


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())

    def assert_is_sealed(self, crops):
        assert not {"img", "script"} & set(self.tags)
        assert [link[:23] for link in self.links] == ["data:image/jpeg;base64,"] * crops
        assert HOSTILE in self.texts and "in/港 <b>.png" in self.texts


def test_the_contact_sheet_goes_by_class_and_score_and_names_stay_text(frames, tmp_path):
    write_finds(tmp_path / "finds.html", frames[::-1] + frames[1:2] * 60)
    page = Page((tmp_path / "finds.html").read_bytes())
    page.assert_is_sealed(crops=1 + 48)
    order = [HOSTILE, "Score 0.9 to 1.0", "0.950", "tank", "Score 0.6 to 0.7", "48 of 62 shown", "0.620"]
    assert [text for text in dict.fromkeys(page.texts) if text in order] == order


def test_the_report_counts_confusions_and_shows_the_mistakes(frames, tmp_path):
    a, b, c, d, crowd = (np.array([40.0 * i, 10, 40 * i + 30, 30]) for i in range(5))
    truth = (Label(HOSTILE, a), Label("tank", b), Label("tank", c), Label("tank", crowd, ignored=True))
    labels = Labels(tmp_path, (LabelledImage(tmp_path / "in/港 <b>.png", truth),), INFO.names)
    boxes = corners_of_xyxy(np.array([a, b, c, d, crowd]))
    found = detections(boxes, [0.9, 0.8, 0.3, 0.7, 0.9], [0, 0, 1, 1, 1], INFO.names)
    result = evaluate(lambda _: found, labels, review := Review(INFO, labels.classes))
    assert review.confusions == {(HOSTILE, HOSTILE): 1, ("tank", HOSTILE): 1, (None, "tank"): 1, ("tank", None): 1}
    assert result.curves["tank"].at(0.2) == (0.5, 0.5, 0.5)
    page = Page(report_page(HOSTILE, result, review))
    page.assert_is_sealed(crops=4)
    order = [f"{HOSTILE} 0.80", "tank 0.70", f"found as {HOSTILE} 0.80, IoU 1.00", "found as tank 0.30, IoU 1.00"]
    assert [text for text in page.texts if text in order] == order


def test_eval_writes_the_report(model, harbours, tmp_path):
    result = cli("eval", model, harbours / "unseen.json", "--json", "--report", tmp_path / "report.html")
    assert f"Mean AP50 {json.loads(result.stdout)['ap50']:.3f}, on 6 images." in (tmp_path / "report.html").read_text()

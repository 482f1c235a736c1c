"""The files and pages with which people review a model's finds."""

import json
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

import hullspot
from hullspot.core.geometry import corners_of_xyxy
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import evaluate
from hullspot.labels.scoring.report import report_page
from hullspot.labels.scoring.review import Review
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.sources.frame import ArrayRaster, Frame
from tests.support import cli, detections, rectangle

HOSTILE = '<img src=x onerror="alert(1)">船'
INFO = ModelInfo((ClassInfo(HOSTILE, 0.5, True, (40, 60)), ClassInfo("tank", 0.5, False, (20, 30))), 1.0)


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
    sources = [str(tmp_path / name) for name in names]
    (tmp_path / "in/more").mkdir(parents=True)
    for source in sources:
        cv2.imwrite(source, pixels)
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

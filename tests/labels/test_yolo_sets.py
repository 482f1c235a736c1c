import re

import numpy as np
import pytest

from benches import label_formats as tools
from hullspot import HullspotError
from hullspot.labels.reading import read_labels
from tests.labels.shots import replace_in


@pytest.mark.parametrize("names", ["[ship, no]", "\n  0: ship\n  1: 'no'"])
def test_a_yolo_set_is_read_by_its_split_and_an_empty_file_is_background(tmp_path, names):
    for split, stem, text in (("train", "a", "1 .5 .5 .1 .1"), ("train", "sea", ""), ("val", "a", "0,.5,.5,.2,.2")):
        tools.write_scenes(tmp_path / "images" / split, [stem])
        (tmp_path / "labels" / split).mkdir(parents=True, exist_ok=True)
        (tmp_path / "labels" / split / f"{stem}.txt").write_text(text)
    (tmp_path / "data.yaml").write_text(f"path: /far/away\ntrain: ../images/train\nval: images/val\nnames: {names}\n")
    for path in (tmp_path, tmp_path / "data.yaml", tmp_path / "labels/train"):
        labels = read_labels(path)
        assert labels.classes == ("no",)
        assert [(image.path.resolve().parts[-2:], image.background) for image in labels.images] == [
            (("train", "a.tif"), False),
            (("train", "sea.tif"), True),
        ]
    ((image, label),) = read_labels(tmp_path, use="val").examples()
    assert (image.path.parent.name, label.name) == ("val", "ship")
    np.testing.assert_allclose(label.xyxy, [256, 192, 384, 288])


@pytest.fixture
def yolo_set(tmp_path):
    tools.write_scenes(tmp_path / "set/images/train", ["a", "test"])
    (folder := tmp_path / "set/labels/train").mkdir(parents=True)
    for name in ("a.TXT", "test.txt"):
        (folder / name).write_text("0 .5 .5 .1 .1")
    (folder / "train.txt").write_text("images/train/a.tif")
    (folder / "val.txt").touch()
    (tmp_path / "set/ships.yaml").write_text("train: images/train\nnames: [ship]\n")
    return tmp_path / "set"


@pytest.mark.parametrize("given", [".", "labels/train"])
def test_every_label_file_of_a_yolo_set_is_read_and_nothing_else(yolo_set, given):
    (yolo_set / "._ships.yaml").write_bytes(b"\0\5\x16\7\xff")
    (yolo_set / "deploy.yaml").write_text("kind: Job\n---\nkind: Service\n")
    assert [image.path.name for image, _ in read_labels(yolo_set / given).examples()] == ["a.tif", "test.tif"]


def test_what_a_yolo_split_lacks_is_named(yolo_set, capsys):
    (yolo_set / "labels/train/a.TXT").unlink()
    (yolo_set / "images/train/test.tif").unlink()
    with pytest.raises(HullspotError, match=r"1 of the 2 images .*test\.txt"):
        read_labels(yolo_set)
    assert re.search(r"no label file, such as .*a\.txt", capsys.readouterr().err)


def test_yolo_names_come_from_above_the_labels_and_not_from_the_working_folder(yolo_set):
    (yolo_set / "labels/work").mkdir()
    (yolo_set / "labels/work/classes.txt").write_text("cat")
    assert read_labels(yolo_set / "labels/work/../train").classes == ("ship",)


def test_a_yolo_split_that_is_null_is_passed_over(yolo_set):
    (path := yolo_set / "DATA.YAML").write_text("train: images/train\nval: null\ntest:\nnames: [ship]\n")
    assert len(read_labels(path, use="val").images) == 2


def test_yolo_keypoints_are_not_taken_for_polygons(yolo_set):
    replace_in(yolo_set / "ships.yaml", "names", "kpt_shape: [2, 2]\nnames")
    with pytest.raises(HullspotError, match=r"ships\.yaml describes keypoints"):
        read_labels(yolo_set)


@pytest.mark.parametrize(("name", "text"), [("Classes.TXT", "ship"), ("data.yaml", "train: .\nnames: [ship]")])
def test_a_yolo_set_may_lie_in_one_folder(tmp_path, name, text):
    tools.write_scenes(tmp_path, ["a"])
    (tmp_path / "a.txt").write_text("0 .5 .5 .1 .1")
    (tmp_path / name).write_text(text)
    assert [(image.path.name, label.name) for image, label in read_labels(tmp_path).examples()] == [("a.tif", "ship")]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("names:\n\t0: ship", r"ships\.yaml, line 3: this is not valid YAML"),
        ("names: {1: ship}", r"a\.TXT, line 1: its class, 0, is not among the 1 .*\['ship'\]"),
    ],
)
def test_a_fault_in_yolo_s_names_is_shown(yolo_set, names, message):
    replace_in(yolo_set / "ships.yaml", "names: [ship]", names)
    with pytest.raises(HullspotError, match=message):
        read_labels(yolo_set)

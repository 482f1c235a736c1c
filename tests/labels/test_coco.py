import copy
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hullspot import HullspotError
from hullspot.labels.reading import read_labels
from tests.support import rectangle

TURNED = rectangle(50, 50, 60, 10, 30)
CLEAN = {
    "images": [{"id": 1, "file_name": "port/a.jpg", "width": 200, "height": 100}],
    "categories": [{"id": 1, "name": "ship"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 50.5, 30]}],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    (folder / "port").mkdir()
    cv2.imwrite(str(folder / "port/a.jpg"), np.zeros((100, 200, 3), np.uint8))
    return folder


def read(folder, image=(), category=(), annotation=(), more=None, encoding="utf-8"):
    document = copy.deepcopy(CLEAN)
    for key, change in (("images", image), ("categories", category), ("annotations", annotation)):
        document[key][0].update(change)
        document[key] += (more or {}).get(key, [])
    (folder / "labels.json").write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    return read_labels(folder / "labels.json")


@pytest.mark.parametrize(
    "changes",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"image": {"file_name": "port\\a.JPG"}},
        {"image": {"file_name": "C:\\Users\\me\\port\\a.jpg"}},
        {"image": {"id": "1", "width": "200"}, "annotation": {"category_id": 1.0}},
        {"category": {"id": 0}, "annotation": {"category_id": 0}},
        {"category": {"name": " ship\xa0"}},
        {"annotation": {"bbox": [60.5, 50, -50.5, -30], "iscrowd": "0"}},
        {"annotation": {"bbox": ["10", "20", "50.5", "30"], "segmentation": []}},
        {"annotation": {"segmentation": [[10, 20, 60.5, 20, 60.5, 50, 10, 50]]}},
        {"annotation": {"segmentation": {"counts": "abc", "size": [100, 200]}}},
        {"annotation": {"segmentation": [[10, 20, 60.5, 20, 10, 50, 60.5, 50]]}},
        {"annotation": {"segmentation": [[10, 20, 60.5, 21, 60, 50, 10, 49.5]]}},
        {"annotation": {"attributes": {"rotation": 0.0}}},
        {"annotation": {"attributes": {"rotation": None}}},
        {"image": {"file_name": "/data/local-files/?d=port/%61.jpg"}},
        {"more": {"categories": [{"id": 7, "name": "unused"}]}},
    ],
)
def test_a_file_as_tools_save_it_reads_as_the_clean_one(folder, changes):
    labels = read(folder, **changes)
    ((image, label),) = labels.examples()
    assert (labels.classes, image.path, image.size) == (("ship",), folder / "port/a.jpg", (200, 100))
    assert (label.xyxy.tolist(), label.outline, label.oriented) == ([10, 20, 60.5, 50], None, False)


def test_spellings_of_a_name_are_one_class(folder):
    second = {"image_id": 1, "category_id": 5, "bbox": [1, 1, 9, 9]}
    more = {"categories": [{"id": 5, "name": "ПЛЯЖ "}], "annotations": [second]}
    labels = read(folder, category={"name": "Пляж"}, more=more)
    assert [label.name for _, label in labels.examples()] == ["Пляж", "Пляж"]


def test_cvat_s_layout_is_found_and_a_namesake_never_stands_in(tmp_path):
    names = [f"{letter}.jpg" for letter in "abc"]
    for path in (*(f"images/default/{name}" for name in names[:2]), "annotations/c.jpg"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    labels = tmp_path / "annotations/instances_default.json"
    labels.write_text(json.dumps(CLEAN | {"images": [{"id": i, "file_name": name} for i, name in enumerate(names)]}))
    with pytest.raises(HullspotError, match=r"1 of the 3 images .* 'c\.jpg'"):
        read_labels(labels)
    paths = [image.path.resolve() for image in read_labels(labels, allow_missing=True).images]
    assert paths == [tmp_path / "images/default" / name for name in names]


def test_a_crowd_is_no_example(folder):
    labels = read(folder, annotation={"iscrowd": 1})
    assert (labels.classes, labels.images[0].labels[0].ignored) == ((), True)


@pytest.mark.parametrize(
    "annotation",
    [
        {"segmentation": [TURNED.ravel().tolist()], "bbox": [21.519, 30.67, 56.962, 38.66]},
        {"bbox": [20, 45, 60, 10], "attributes": {"rotation": 30}},
        {"bbox": [20, 45, 60, 10], "attributes": {"rotation": 30}, "segmentation": [TURNED.ravel().tolist()]},
    ],
)
def test_four_turned_corners_or_a_rotation_make_an_oriented_box(folder, annotation):
    ((_, label),) = read(folder, annotation=annotation).examples()
    assert label.oriented
    np.testing.assert_allclose(label.corners, TURNED, atol=1e-3)
    np.testing.assert_allclose(label.xyxy, [21.519, 30.67, 78.481, 69.33], atol=1e-3)


def test_a_traced_outline_keeps_its_tight_box(folder):
    ((_, label),) = read(folder, annotation={"segmentation": [[10, 35, 30, 20, 60, 30, 50, 50, 20, 45]]}).examples()
    assert (label.oriented, len(label.outline)) == (False, 5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": {"file_name": "gone.jpg"}}, "gone.jpg"),
        ({"annotation": {"bbox": [1, 2, 3]}}, r"annotation 1 \(id 1\): its bbox"),
        ({"annotation": {"bbox": [1, 2, 0, 4]}}, "no area"),
        ({"annotation": {"bbox": [1, 2, float("nan"), 4]}}, "plain numbers, and nan"),
        ({"annotation": {"bbox": [0.1, 0.2, 0.3, 0.4]}}, "in pixels"),
        ({"category": {"name": "ship\0"}}, "not a name"),
        ({"annotation": {"segmentation": [[100, 20, 140, 25, 130, 50]]}}, "lie in different places"),
        ({"more": {"images": [{"id": 2, "file_name": "port/a.jpg", "width": 9, "height": 9}]}}, "another size"),
        ({"annotation": {"image_id": 9}}, "image_id, 9"),
        ({"more": {"categories": [{"id": 1, "name": "buoy"}]}}, "used twice"),
        ({"more": {"images": [{"id": 2, "file_name": "other/port/a.jpg"}]}}, "names both"),
        ({"category": {"name": "bâteau"}, "encoding": "cp1252"}, "UTF-8"),
        ({"image": {"width": 400, "height": 200}}, "labelled at 400 x 200"),
        ({"annotation": {"bbox": [300, 20, 10, 10]}}, "outside the image"),
    ],
)
def test_a_fault_is_named(folder, changes, message):
    with pytest.raises(HullspotError, match=message):
        read(folder, **changes).images[0].open()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.just("rotation"), inner),
    max_leaves=12,
)
fields = st.sampled_from([
    *(("image", key) for key in CLEAN["images"][0]),
    *(("category", key) for key in CLEAN["categories"][0]),
    *(("annotation", key) for key in [*CLEAN["annotations"][0], "segmentation", "attributes", "iscrowd"]),
])  # fmt: skip


@given(fields, json_values)
def test_any_value_in_any_field_gives_sound_labels_or_a_message(folder, field, value):
    try:
        labels = read(folder, **{field[0]: {field[1]: value}})
    except HullspotError as error:
        assert "labels.json" in str(error)
    else:
        assert all(label.length_px > 0 and np.isfinite(label.corners).all() for _, label in labels.examples())

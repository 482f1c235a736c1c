import base64
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benches import label_formats as tools
from benches.label_formats import Box
from hullspot import HullspotError
from hullspot.core.geometry import iou_matrix
from hullspot.labels.backgrounds import list_backgrounds
from hullspot.labels.picking import with_classes, with_shots
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.images import survey_image
from tests.support import edited

SHOTS = {
    "a": [Box("ship", 100, 120.5, 80, 12, 30), Box("storage tank", 300.5, 200, 25, 24), Box("ship", 400, 90, 60, 10)],
    "b": [Box("ship", 10, 300, 90, 14, 160)],  # It reaches outside the image.
}
EVERY = (*tools.UPRIGHT, *tools.ORIENTED)
TEXTUAL = [write for write in EVERY if write not in (tools.geopackage, tools.shapefile)]


@pytest.fixture
def root(tmp_path):
    tools.write_scenes(tmp_path / "images", list(SHOTS))
    return tmp_path


def read(write, path, root):
    return read_labels(path, root / "images" if write in tools.VECTOR else None)


def files_of(path):
    return [path] if path.is_file() else sorted(path.iterdir())


def replace_in(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")


def assert_are_the_shots(labels, oriented, shots=SHOTS):
    assert [image.path.stem for image in labels.images] == list(shots)
    assert labels.classes == tuple(dict.fromkeys(box.name for box in shots["a"]))
    for image, boxes in zip(labels.images, shots.values(), strict=True):
        image.open()
        for label, box in zip(image.labels, boxes, strict=True):
            assert (label.name, label.oriented) == (box.name, oriented and box.name == shots["a"][0].name)
            assert label.oriented == (label.outline is not None)
            np.testing.assert_allclose(label.xyxy, box.xyxy, atol=0.02)
            if label.oriented:
                assert iou_matrix(label.corners[None].astype(float), np.array([box.corners]))[0, 0] > 0.995


@pytest.mark.parametrize("write", EVERY)
def test_the_same_shots_in_every_format_give_the_same_labels(root, write):
    path = write(root, SHOTS)
    assert_are_the_shots(read(write, path, root), write in tools.ORIENTED)
    assert_are_the_shots(read_labels(root / write.__name__, root / "images"), write in tools.ORIENTED)


@pytest.mark.parametrize("write", TEXTUAL)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_read_as_clean_ones(root, write, encoding):
    path = write(root, SHOTS)
    for file in files_of(path):
        text = "\n" + file.read_text("utf-8").replace("\n", " \n\n")
        tabbed = file.suffix == ".txt" and file.stem != "classes"
        file.write_text(text.replace(" ", "\t") if tabbed else text, encoding, newline="\r\n")
    (root / "images/a.tif").rename(root / "images/a.TIF")
    (root / write.__name__ / "._a.txt").write_bytes(b"\0\5\x16\7\xff")
    assert_are_the_shots(read(write, path, root), write in tools.ORIENTED)


@pytest.mark.parametrize("write", [write for write in tools.ORIENTED if write is not tools.labelme])
def test_spellings_are_one_class_and_any_script_survives(root, write):
    def spelt(*names):
        names = iter(names)
        return {stem: [Box(next(names), *list(vars(box).values())[1:]) for box in SHOTS[stem]] for stem in SHOTS}

    labels = read(write, write(root, spelt("Судно", "油罐 <&>", "судно ", "СУДНО")), root)
    assert_are_the_shots(labels, True, spelt("Судно", "油罐 <&>", "Судно", "Судно"))


@pytest.mark.parametrize("write", tools.ORIENTED)
def test_a_box_called_background_is_no_class(root, write):
    labels = read(write, write(root, {"a": [*SHOTS["a"], Box("Background", 50, 50, 20, 10)]}), root)
    ((_, negative),) = labels.negatives()
    assert (labels.classes, len(labels.images[0].labels)) == (tools.NAMES, 3)
    np.testing.assert_allclose(negative.xyxy, [40, 45, 60, 55], atol=0.02)


@pytest.mark.parametrize("write", [write for write in EVERY if write not in tools.VECTOR])
def test_a_missing_image_is_named(root, write):
    path = write(root, SHOTS)
    (root / "images/b.tif").unlink()
    with pytest.raises(HullspotError, match=r"1 of the 2 images .*\bb\.(tif|xml|txt|json)"):
        read_labels(path)
    assert len(read_labels(path, allow_missing=True).images) == 2


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (tools.voc, "<difficult>0", "<difficult>1"),
        (tools.dota, "ship 0", "ship 1"),
        (tools.hrsc, "<mbox_cx>", "<difficult>1</difficult><mbox_cx>"),
        (tools.cvat, "></box>", '><attribute name="difficult">true</attribute></box>'),
        (tools.labelme, '"shape_type"', '"flags": {"difficult": true}, "shape_type"'),
    ],
)
def test_a_difficult_box_is_an_ignored_region(root, write, old, new):
    replace_in(files_of(path := write(root, SHOTS))[0], old, new)
    assert [label.ignored for label in read_labels(path).images[0].labels] == [True, False, False]


@pytest.mark.parametrize(
    ("write", "old", "new", "message"),
    [
        (tools.voc, "<xmin>288.0", "<xmin>1,288", r"a\.xml, object 2: .*'1,288'"),
        (tools.voc, "<name>ship</name>", "", r"a\.xml, object 1: it has no 'name'"),
        (tools.voc, "</annotation>", "", r"a\.xml is not valid XML: .* line \d+"),
        (tools.rotated_voc, "<angle>0.0", "<angle>90", "object 2: its angle, 90, is not in radians"),
        (tools.cvat, 'xbr="313.0"', 'xbr="288"', r"image 'a\.tif', shape 2: .* no area"),
        (tools.labelme, '"rectangle"', '"cuboid"', r"a\.json, shape 2: a 'cuboid'"),
        (tools.yolo, "\n1 ", "\n7 ", r"a\.txt, line 2: its class, 7, is not among the 2"),
        (tools.yolo, "\n1 ", "\n1 0.9 ", "line 2: it has 6 numbers"),
        (tools.yolo, "\n1 0.", "\n1 300.", "line 2: YOLO gives shares"),
        (tools.yolo, "0 0.156250", "ship 0.156250", r"a\.txt is named for an image"),
        (tools.dota, " storage tank 0", "", r"a\.txt, line 4: a DOTA line"),
        (tools.dota, "ship 0", "ship 0.93", "line 3: it ends with 0.93"),
        (tools.voc, "<difficult>0", "<difficult>FALSCH", "object 1: its 'difficult' must be 0 or 1"),
        (tools.nwpu, "),3", "),11", "line 2: its class, 11"),
        (tools.geojson, '"Polygon"', '"Point"', "feature 1: it is a Point"),
        (tools.geojson, '"storage tank"', "null", "feature 2: its 'class' is empty"),
        (tools.projected_geojson, '"crs"', '"srs"', "not longitudes and latitudes"),
        (tools.projected_geojson, "EPSG::3857", "EPSG::32648", "feature 1: it lies on none of the scenes"),
        (tools.projected_geojson, "urn:ogc:def:crs:EPSG::3857", "crs.wkt", "names no EPSG code"),
    ],
)
def test_a_fault_is_named_with_its_place(root, write, old, new, message):
    replace_in(files_of(path := write(root, SHOTS))[0], old, new)
    with pytest.raises(HullspotError, match=message):
        read(write, path, root)


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (tools.dota, "ship 0", "ship 0.0"),
        (tools.cvat, "></box>", '><attribute name="difficult">__undefined__</attribute></box>'),
        (tools.geojson, '"class"', '"difficult": "F", "class"'),
    ],
)
def test_a_box_that_is_not_difficult_stays_an_example(root, write, old, new):
    replace_in(files_of(path := write(root, SHOTS))[0], old, new)
    labels = read(write, path, root)
    assert_are_the_shots(labels, True)
    assert len(list(labels.examples())) == 4


def test_every_box_of_a_voc_object_is_read_unless_it_was_deleted(root):
    box = "<bndbox><xmin>{}</xmin><ymin>1</ymin><xmax>99</xmax><ymax>9</ymax></bndbox>".format
    objects = (
        f"<object><name>ship</name>{rest}</object>" for rest in (box(1) + box(2), f"<deleted>1</deleted>{box(3)}")
    )
    (root / "a.xml").write_text(f"<annotation>{''.join(objects)}</annotation>")
    assert [label.xyxy[0] for _, label in read_labels(root / "a.xml").examples()] == [1, 2]


def test_a_corner_that_was_clicked_twice_counts_once(root):
    def click_twice(document):
        for index, feature in enumerate(document["features"]):
            (ring,) = feature["geometry"]["coordinates"]
            ring.insert(index, ring[index])

    path = tools.geojson(root, SHOTS)
    edited(path, path, click_twice)
    assert_are_the_shots(read_labels(path, root / "images"), True)


@pytest.mark.parametrize("entity", ['"ship"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_not_expanded(root, entity):
    file = tools.voc(root, SHOTS) / "a.xml"
    (file.parent / "secret.txt").write_text("ship")
    file.write_text(f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>" + file.read_text().replace("ship", "&e;"))
    with pytest.raises(HullspotError, match="DOCTYPE"):
        read_labels(file)


def test_what_is_left_out_is_said(root, capsys):
    folder = tools.labelme(root, {"a": SHOTS["a"]})
    replace_in(folder / "a.json", '"rectangle"', '"line"')
    (folder / "settings.json").write_text("{}")
    assert len(list(read_labels(folder).examples())) == 2
    assert re.search(r"b\.tif.*settings\.json.*1 of kind 'line'", capsys.readouterr().err, re.DOTALL)


def test_two_sets_of_labels_in_a_folder_are_not_mixed(root):
    tools.voc(root, SHOTS), tools.dior(root, SHOTS)
    with pytest.raises(HullspotError, match=r"both .*dior.a\.xml and .*voc.a\.xml"):
        read_labels(root)
    tools.coco(root, SHOTS)
    with pytest.raises(HullspotError, match=r"several sets of labels: COCO .* Pascal VOC"):
        read_labels(root)


def test_boxes_lie_on_a_jpeg_as_its_exif_tag_turns_it(tmp_path):
    upright = np.zeros((200, 100, 3), np.uint8)
    upright[20:60, 10:30] = 255
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.txt").write_text("0 0.2 0.2 0.2 0.2")
    (tmp_path / "classes.txt").write_text("ship")
    ((image, label),) = read_labels(tmp_path).examples()
    raster = image.open()
    rows, columns = np.nonzero(raster.read(raster.extent, 100, 200)[..., 0] > 128)
    np.testing.assert_allclose(label.xyxy, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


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


def test_labelme_s_own_copy_of_the_image_is_used_when_the_file_is_gone(tmp_path):
    picture = base64.b64encode(cv2.imencode(".png", np.full((30, 40, 3), (1, 2, 3), np.uint8))[1]).decode()
    shapes = [{"label": "tank", "points": [[20, 15], [20, 20]], "shape_type": "circle"}]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png", "imageData": picture}))
    ((image, label),) = read_labels(tmp_path / "a.json").examples()
    assert image.open().read(image.open().extent, 1, 1).tolist() == [[[3, 2, 1]]]
    np.testing.assert_allclose(label.xyxy, [15, 10, 25, 20])


def test_cvat_s_tracks_are_laid_on_their_frames(tmp_path):
    tools.write_scenes(tmp_path / "images", ["x"])
    (tmp_path / "images/x.tif").rename(tmp_path / "images/frame_000003.PNG")
    boxes = "".join(f'<box frame="{3 + gone}" outside="{gone}" xtl="1" ytl="2" xbr="9" ybr="8"/>' for gone in (0, 1))
    (tmp_path / "annotations.xml").write_text(f'<annotations><track id="0" label="ship">{boxes}</track></annotations>')
    ((image, label),) = read_labels(tmp_path).examples()
    assert (image.path.name, label.xyxy.tolist()) == ("frame_000003.PNG", [1, 2, 9, 8])


def test_a_label_over_several_scenes_needs_its_source(root):
    path = tools.geojson(root, {"a": SHOTS["a"][:1]})
    shutil.copy(root / "images/a.tif", root / "images/a-june.tif")
    with pytest.raises(HullspotError, match=r"feature 1: it overlaps several scenes .* 'source'"):
        read_labels(path, root / "images")
    for source, stem in (("C:\\scenes\\A-june.tif", "a-june"), ("a", "a")):
        edited(path, path, lambda document, source=source: document["features"][0]["properties"].update(source=source))
        assert [image.path.stem for image, _ in read_labels(path, root / "images").examples()] == [stem]
    with pytest.raises(HullspotError, match="its source, 'a', is none of"):
        read_labels(path, root / "images/a-june.tif")


def test_the_class_field_is_named_or_asked_for(root):
    path = tools.geojson(root, SHOTS)
    path.write_text(path.read_text().replace('"class"', '"Vessel_type"'))
    with pytest.raises(HullspotError, match="--class-field: it has vessel_type"):
        read_labels(path, root / "images")
    assert_are_the_shots(read_labels(path, root / "images", class_field="vessel_type"), True)


def test_a_shapefile_without_its_prj_is_refused(root):
    (path := tools.shapefile(root, SHOTS)).with_suffix(".prj").unlink()
    with pytest.raises(HullspotError, match=r"no coordinate system.*\.prj"):
        read_labels(path, root / "images")


def test_chips_are_examples_that_fill_their_pictures(tmp_path):
    for name in ("Tanker/1.png", "Tanker/more/2.JPG", "tug/1.png", "background/sea.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 20)).save(tmp_path / name)
    labels = read_labels(tmp_path)
    assert [(one.name, *one.xyxy) for _, one in labels.examples()] == [("Tanker", 0, 0, 40, 20)] * 2 + [
        ("tug", 0, 0, 40, 20)
    ]
    assert [image.path.name for image in labels.images if image.background] == ["sea.png"]
    (tmp_path / "tug").rename(tmp_path / "images")
    with pytest.raises(HullspotError, match="holds no label files"):
        read_labels(tmp_path)


def test_classes_and_shots_are_picked_from_a_larger_set(root):
    many = {stem: [Box(name, 20 * i + 20, 50, 10, 8) for i in range(9) for name in tools.NAMES] for stem in SHOTS}
    ships = with_classes(read_labels(tools.coco(root, many)), "SHIP")
    three, five = ({label for _, label in with_shots(ships, count, 1, False).examples()} for count in (3, 5))
    assert (len(three), len(five), three < five, {label.name for label in five}) == (3, 5, True, {"ship"})
    (image,) = with_shots(ships, 1, 0, exhaustive=True).images
    assert sorted(label.ignored for label in image.labels) == [False] + [True] * 8
    with pytest.raises(HullspotError, match=r"no box of 'tug'\. Its classes are: ship"):
        with_classes(ships, ["ship, tug"])


def test_an_example_that_is_not_picked_is_still_spared_in_a_background_box(root):
    boxes = [Box("ship", 100, 50, 10, 8), Box("ship", 200, 50, 10, 8), Box("background", 150, 50, 200, 80)]
    (image,) = with_shots(read_labels(tools.dota(root, {"a": boxes})), 1, 0, exhaustive=False).images
    assert sorted(label.ignored for label in image.labels) == [False, True]


def test_background_images_spare_the_boxes_of_new_and_earlier_classes(root):
    tugs = read_labels(tools.voc(root, {"b": [Box("tug", 50, 50, 20, 10)]}))
    others = tools.dota(root, {"a": [*SHOTS["a"][:2], Box("Tug", 50, 50, 20, 10)]}) / "a.txt"
    (image,) = list_backgrounds([others], None, tugs, ["Ship"], None)
    assert [(label.name, label.ignored) for label in image.labels] == [("ship", True), ("Tug", True)]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("saved")
    tools.write_scenes(root / "images", list(SHOTS))
    files = [files_of(write(root, SHOTS))[0] for write in TEXTUAL]
    return root, [(file, re.split(r"([\w.]+)", file.read_text())) for file in files]


@given(st.data())
def test_any_token_in_any_place_gives_sound_labels_or_a_message(saved, data):
    file, tokens = data.draw(st.sampled_from(saved[1]))
    index = data.draw(st.integers(0, len(tokens) - 1))
    token = data.draw(st.sampled_from(["", "nan", "1e999", "-1", "0", "null", "[]", "{}", "\n"]) | st.text(max_size=4))
    file.write_text("".join([*tokens[:index], token, *tokens[index + 1 :]]), "utf-8")
    try:
        labels = read_labels(file, saved[0] / "images")
    except HullspotError as error:
        assert file.name in str(error)
    else:
        assert all(label.length_px > 0 and np.isfinite(label.corners).all() for _, label in labels.examples())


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


@pytest.mark.parametrize("folder", ["", "Train"])
def test_cvat_s_frames_are_found_without_their_suffix_and_in_their_subset(tmp_path, folder):
    for place in (folder, "Test"):
        (tmp_path / "images" / place).mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / place / "frame_000007.PNG").touch()
    box, subset = '<box label="ship" xtl="1" ytl="2" xbr="9" ybr="8"/>', f'subset="{folder}"' if folder else ""
    path = tmp_path / "annotations.xml"
    path.write_text(f'<annotations><image name="frame_000007" {subset}>{box}</image></annotations>')
    ((image, _),) = read_labels(path).examples()
    assert image.path == tmp_path / "images" / folder / "frame_000007.PNG"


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

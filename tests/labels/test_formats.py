import base64
import json
import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benches import label_formats as tools
from benches.label_formats import Box
from hullspot import HullspotError
from hullspot.labels.reading import read_labels
from tests.labels.shots import SHOTS, assert_are_the_shots, replace_in

EVERY = (*tools.UPRIGHT, *tools.ORIENTED)
TEXTUAL = [write for write in EVERY if write not in (tools.geopackage, tools.shapefile)]


def read(write, path, root):
    return read_labels(path, root / "images" if write in tools.VECTOR else None)


def files_of(path):
    return [path] if path.is_file() else sorted(path.iterdir())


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


def test_chips_are_examples_that_fill_their_pictures(tmp_path, capsys):
    for name in ("Tanker/1.png", "Tanker/more/2.JPG", "tug/1.png", "background/sea.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 20)).save(tmp_path / name)
    labels = read_labels(tmp_path)
    assert [(one.name, *one.xyxy) for _, one in labels.examples()] == [("Tanker", 0, 0, 40, 20)] * 2 + [
        ("tug", 0, 0, 40, 20)
    ]
    assert [image.path.name for image in labels.images if image.background] == ["sea.png"]
    assert "each whole picture is taken as one example" in capsys.readouterr().err
    (tmp_path / "tug").rename(tmp_path / "images")
    with pytest.raises(HullspotError, match="holds no label files"):
        read_labels(tmp_path)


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

"""`detect` and `Detector`, with a model that was really taught."""

import csv
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

import hullspot
from hullspot.core.geometry import bounds
from hullspot.demo.harbour import Harbour
from hullspot.runtime.backends.choice import BACKENDS, backend_status
from hullspot.runtime.backends.openvino_cpu import SETTLED_AFTER
from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image
from tests.support import assert_refused, cli, iou_matrix, json_lines, recall, with_metadata

WORKING = [name for name in BACKENDS if backend_status(name)[0]]


@pytest.fixture(scope="module")
def detector(model):
    return hullspot.Detector(model)


@pytest.fixture(scope="module")
def harbour():
    return Harbour(30)


@pytest.fixture
def images(harbours, tmp_path):
    return shutil.copytree(harbours / "shots", tmp_path / "images")


def with_flipped_bit(model, target):
    graph = onnx.load(model)
    weights = max(graph.graph.initializer, key=lambda item: len(item.raw_data))
    weights.raw_data = bytes([weights.raw_data[0] ^ 1]) + weights.raw_data[1:]
    onnx.save(graph, target)


@pytest.mark.parametrize("backend", WORKING)
def test_each_backend_finds_the_ships_at_the_default_threshold(model, harbour, backend):
    found = hullspot.Detector(model, backend=backend, threads=1)(harbour.pixels)
    assert recall(harbour.ships, found) > 0.8
    assert len(found) <= 1.6 * len(harbour.ships)
    assert (np.diff(found.scores) <= 0).all()


def test_a_frame_size_that_repeats_gives_the_same_finds(model, harbour):
    detector = hullspot.Detector(model)
    first, *_, last = (detector(harbour.pixels) for _ in range(SETTLED_AFTER + 1))
    assert len(first)
    np.testing.assert_allclose(last.corners, first.corners, atol=0.5)
    assert len(detector(np.zeros((50, 70), np.uint8))) == 0


def test_a_scene_of_many_tiles_gives_each_ship_once(detector, harbour):
    ships = np.concatenate([harbour.ships + np.array([640 * i, 640 * j]) for i in range(6) for j in range(5)])
    found = detector(np.tile(harbour.pixels, (5, 6, 1)))
    assert recall(ships, found) > 0.8
    assert (iou_matrix(ships, found.corners) > 0.2).sum(1).max() == 1


def test_scale_lets_it_read_imagery_of_another_resolution(model, detector, harbour):
    large = cv2.resize(harbour.pixels, None, fx=5, fy=5)
    assert recall(harbour.ships * 5, hullspot.Detector(model, scale=detector.info.scale / 5)(large)) > 0.8


def test_views_of_an_array_and_other_threads_give_the_same_finds(model, harbour):
    detector, view = hullspot.Detector(model, scale=1), harbour.pixels[::-1, :, ::-1]
    frozen = view.copy()
    frozen.flags.writeable = False
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(detector, [view, frozen, np.asfortranarray(view)] * 3)
    assert len(first)
    for other in others:
        np.testing.assert_allclose(other.xyxy, first.xyxy, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900, 3), (37, 1, 1), (33, 65, 3)])
def test_a_tiny_blank_image_has_no_finds(detector, shape):
    assert len(detector(np.zeros(shape, np.uint8))) == 0


@pytest.mark.parametrize("image", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9), np.uint8), 5])
def test_what_is_not_an_image_is_refused(detector, image):
    with pytest.raises(hullspot.HullspotError, match="an image must be"):
        detector(image)


def test_the_detector_says_what_to_do_with_a_pillow_image_a_folder_or_a_video(detector, tmp_path):
    for image, advice in ((Image.new("RGB", (9, 9)), "asarray"), (tmp_path, "detector.stream"), ("a.MP4", "stream")):
        with pytest.raises(hullspot.HullspotError, match=advice):
            detector(image)


def test_a_comparison_of_names_is_not_taken_for_a_position(detector, harbour):
    found = detector(harbour.pixels)
    with pytest.raises(TypeError, match="isin"):
        found[found.names == "container ship"]
    assert len(found[np.isin(found.names, "container ship")]) == len(found) > 1


def test_a_jpeg_is_turned_as_its_exif_tag_says(detector, harbour, tmp_path):
    stored = cv2.imencode(".jpg", np.rot90(harbour.pixels[..., ::-1]))[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    (tmp_path / "a.jpg").write_bytes(stored[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + stored[2:])
    assert recall(harbour.ships, detector(tmp_path / "a.jpg")) > 0.8


def test_stream_gives_every_good_image_before_it_names_the_bad(detector, images):
    (images / "a-broken.png").write_bytes(b"")
    sources = []
    with pytest.raises(hullspot.HullspotError, match="a-broken"):
        sources.extend(frame.source for frame, _ in detector.stream(images))
    assert len(sources) == 3


def test_all_outputs_hold_the_same_finds(model, detector, images, tmp_path):
    cv2.imwrite(str(images / "sea.png"), np.zeros((50, 50), np.uint8))
    result = cli("detect", model, "images", "-o", "f.jsonl", "-o", "f.csv", "-o", "pictures/", "-o", "-", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout == (tmp_path / "f.jsonl").read_text()
    *lines, sea = json_lines(result.stdout)
    assert sea == {"source": "images/sea.png", "frame": 0, "time_s": None, "time_utc": None, "detections": []}
    first = lines[0]["detections"][0]
    assert list(first) == ["class", "score", "box", "polygon", "track"]
    np.testing.assert_allclose(first["box"], detector(images / "harbour-1.jpg").xyxy[0], atol=0.01)
    np.testing.assert_allclose(first["box"], bounds(np.array(first["polygon"])), atol=0.01)
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["x1"]) for row in rows] == [one["box"][0] for line in lines for one in line["detections"]]
    drawn, plain = (cv2.imread(str(folder / "harbour-1.jpg")).astype(int) for folder in (tmp_path / "pictures", images))
    x, y = np.mean(first["polygon"][:2], 0).astype(int)
    assert np.abs(drawn - plain)[y - 1 : y + 2, x - 1 : x + 2].max() > 60


def test_names_stay_text_in_a_spreadsheet(model, images, tmp_path):
    renamed = with_metadata(model, tmp_path / "m.onnx", lambda fields: fields["classes"][0].update(name='=船,"x"'))
    (images / "harbour-1.jpg").rename(images / "@1.jpg")
    assert cli("detect", renamed, "@1.jpg", "-o", "f.csv", "-o", "f.png", cwd=images).returncode == 0
    assert cli("info", renamed, env={"PYTHONIOENCODING": "ascii"}).returncode == 0
    row = next(csv.DictReader((images / "f.csv").read_text("utf-8-sig").splitlines()))
    assert (row["source"], row["class"]) == ("'@1.jpg", '\'=船,"x"')


def test_pictures_of_images_with_one_name_do_not_collide_and_are_no_input_later(model, images):
    (images / "more").mkdir()
    shutil.copy(images / "harbour-1.jpg", images / "more")
    (images / "._harbour-1.jpg").write_bytes(b"a resource fork")
    for _ in range(2):
        assert cli("detect", model, ".", "-o", "out/f.csv", "-o", "out", cwd=images).returncode == 0
        names = sorted(path.relative_to(images / "out").as_posix() for path in (images / "out").rglob("*.jpg"))
        assert names == ["harbour-1.jpg", "harbour-2.jpg", "harbour-3.jpg", "more/harbour-1.jpg"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_truncated_image_is_named_and_the_others_are_written(model, images, harbour, tmp_path, suffix):
    whole = cv2.imencode(suffix, harbour.pixels)[1].tobytes()
    (images / f"cut{suffix}").write_bytes(whole[: len(whole) // 2])
    assert_refused(cli("detect", model, images, "-o", tmp_path / "f.jsonl"), f"cut{suffix}")
    assert len(json_lines((tmp_path / "f.jsonl").read_text())) == 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_an_image_that_is_damaged_in_the_middle_is_refused(detector, harbour, tmp_path, suffix):
    content = bytearray(cv2.imencode(suffix, harbour.pixels)[1])
    content[30_000:34_000] = bytes(4000)
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(hullspot.HullspotError, match="damaged"):
        detector(tmp_path / f"a{suffix}")


def test_a_jpeg_with_a_harmless_quirk_is_read(detector, harbour, tmp_path):
    content = cv2.imencode(".jpg", harbour.pixels[..., ::-1])[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(content[:-2] + bytes(20) + content[-2:])
    assert recall(harbour.ships, detector(tmp_path / "a.jpg")) > 0.8


@pytest.mark.parametrize(("name", "mode"), [("a.tif", "RGBA"), ("a.png", "RGBA"), ("a.jpg", "CMYK"), ("a.png", "P")])
def test_other_colour_modes_give_the_same_pixels(harbour, tmp_path, name, mode):
    image = Image.fromarray(harbour.pixels).convert(mode, palette=Image.Palette.ADAPTIVE)
    if mode == "RGBA":
        image.putalpha(60)
    image.save(tmp_path / name, quality=95)
    assert np.abs(read_all(open_image(tmp_path / name).raster) - harbour.pixels.astype(int)).mean() < 4


def test_a_folder_of_other_images_takes_no_pictures(model, images, tmp_path):
    other = shutil.copytree(images, tmp_path / "other")
    assert_refused(cli("detect", model, images, "-o", other), "did not make")


@pytest.mark.parametrize("name", ["gone.jpg", "empty.jpg"])
def test_a_run_that_reads_nothing_leaves_the_earlier_output(model, tmp_path, name):
    (tmp_path / "f.jsonl").write_text("earlier")
    (tmp_path / "empty.jpg").touch()
    assert_refused(cli("detect", model, name, "-o", "f.jsonl", cwd=tmp_path), name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f.jsonl": "earlier", "empty.jpg": ""}


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["-o", "."], "overwritten"),
        (["-o", "f.xyz"], "format"),
        (["-o", "one.jpg"], "3 images"),
        (["-o", "harbour-1.jpg/f.csv"], "cannot write"),
        (["--min-score", "30"], "between 0 and 1"),
        (["--scale", "nan"], "scale"),
        (["--backend", "magic"], "magic"),
    ],
)
def test_a_bad_option_is_refused_and_no_input_changes(model, images, options, word):
    before = {path: path.read_bytes() for path in images.iterdir()}
    assert_refused(cli("detect", model, ".", *options, cwd=images), word)
    assert {path: path.read_bytes() for path in images.iterdir()} == before


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda model, path: None, "No such file"),
        (lambda model, path: path.touch(), "empty"),
        (lambda model, path: onnx.save(onnx.ModelProto(ir_version=8), path), "not made by hullspot"),
        (with_flipped_bit, "checksum"),
        (lambda model, path: path.write_bytes(model.read_bytes()[:100_000]), "cut short"),
        (lambda model, path: with_metadata(model, path, lambda fields: fields.update(format_version=99)), "version 99"),
        (lambda model, path: with_metadata(model, path, lambda fields: fields.update(scale=0)), "damaged"),
    ],
)
def test_a_bad_model_is_refused(model, images, tmp_path, spoil, word):
    spoil(model, tmp_path / "m.onnx")
    assert_refused(cli("detect", tmp_path / "m.onnx", images), "m.onnx", word)


@pytest.mark.parametrize("name", [".", "harbour-1.jpg"])
def test_a_source_in_the_model_s_place_is_refused(model, images, name):
    assert_refused(cli("detect", images / name, model), "first argument")


def test_a_pattern_that_matches_nothing_asks_for_no_extra(detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(hullspot.HullspotError, match="give the folder"):
        detector("*.jpg")


def test_a_closed_stdout_ends_the_run_without_a_message(model, images):
    command = [sys.executable, "-m", "hullspot", "detect", model, images]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 141)


def test_the_runtime_module_is_the_same_command(model, images):
    lines = json_lines(cli(model, images, module="hullspot.runtime.detect").stdout)
    assert len(lines) == 3
    assert lines == json_lines(cli("detect", model, images).stdout)

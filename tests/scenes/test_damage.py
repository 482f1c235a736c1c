"""Scenes that cannot be read."""

import struct

import pytest
import rasterio
import rasterio.shutil

import hullspot
from tests.detecting import detect
from tests.scene_files import LOSSLESS_JP2, deep, write_scene
from tests.scenes.checks import PORT
from tests.support import assert_refused, json_lines


def test_one_truncated_scene_of_a_hundred_is_named_and_the_others_are_written(model, tmp_path):
    whole = write_scene(tmp_path / "in/0.tif", deep(PORT.pixels[:64, :64])).read_bytes()
    for number in range(1, 100):
        (tmp_path / f"in/{number}.tif").write_bytes(whole[: len(whole) // 2] if number == 42 else whole)
    assert_refused(detect(model, tmp_path / "in", "--threads", 1, "-o", tmp_path / "f.jsonl"), "42.tif", "cut short")
    assert len(json_lines((tmp_path / "f.jsonl").read_text())) == 99


@pytest.mark.parametrize(("name", "options"), [("a.jp2", LOSSLESS_JP2), ("a.png", {"driver": "PNG"})])
def test_other_truncated_formats_are_refused(detector, tmp_path, name, options):
    whole = write_scene(tmp_path / name, deep(PORT.pixels), **options).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(hullspot.HullspotError, match="cut short"):
        detector(tmp_path / name)


def test_a_vrt_whose_file_has_gone_is_refused(detector, tmp_path):
    rasterio.shutil.copy(write_scene(tmp_path / "a.tif", PORT.pixels), tmp_path / "a.vrt")
    (tmp_path / "a.tif").unlink()
    with pytest.raises(hullspot.HullspotError, match=r"a\.tif"):
        detector(tmp_path / "a.vrt")


@pytest.mark.parametrize(("side", "word"), [(2**31 - 1, "cannot read|claims"), (900_000, "claims"), (99_000, "")])
def test_a_header_that_claims_an_absurd_size_is_refused(detector, tmp_path, side, word):
    fields = {256: side, 257: side, 258: 16, 259: 8, 262: 1, 273: 8, 278: side, 279: 4}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<IH", 8, len(fields)) + entries + bytes(4))
    with pytest.raises(hullspot.HullspotError, match=word or None):
        detector(tmp_path / "a.tif")

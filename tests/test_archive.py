"""Runs that are cut off, have no end, or use a cluster. Processes are really killed."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import psutil
import pyogrio
import pytest
import rasterio
from distributed import Client

import hullspot
from hullspot.core.appending import growing_file
from hullspot.runtime.archive import cluster, watching
from hullspot.runtime.archive.identity import scene_key
from tests.detecting import detect, wait_for
from tests.scene_files import BLANK, deep, harbour, ring, write_area, write_scene
from tests.support import assert_refused, json_lines, with_metadata

OUTPUTS = ("-o", "f.jsonl", "-o", "f.csv", "-o", "f.gpkg", "-o", "f.geojsonl")
# The command, with a function that sends its own process a signal when it is called for b.tif.
SABOTAGE = """
import os, sys, pkgutil
from hullspot.cli import main
place, name, number = sys.argv.pop(1), sys.argv.pop(1), int(sys.argv.pop(1))
owner = pkgutil.resolve_name(place)
real = getattr(owner, name)
def fatal(self, first, *rest):
    if getattr(first, "source", first).endswith("b.tif"):
        os.kill(os.getpid(), number)
    return real(self, first, *rest)
setattr(owner, name, fatal)
main()
"""
READING = ("hullspot.runtime.detector:Detector", "open")
LAST_WRITER = ("hullspot.runtime.outputs.geojson:_SequenceWriter", "write")


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in zip("abc", (30, 31, 32), strict=True):
        write_scene(tmp_path / f"in/{name}.tif", deep(harbour(seed).pixels))
    return tmp_path / "in"


def cut_off(model, where, number=signal.SIGKILL):
    command = [sys.executable, "-c", SABOTAGE, *where, str(int(number)), "detect", model, "in", "--resume", *OUTPUTS]
    return subprocess.run(command, capture_output=True, check=False).returncode


def sources(path):
    return [line["source"] for line in json_lines(path.read_text())]


def test_a_run_that_an_output_refused_can_be_started_again(model, scenes, tmp_path):
    foreign = write_scene(tmp_path / "pictures/mine.tif", BLANK)
    command = (model, "in", "--resume", "-o", "f.csv", "-o", "pictures/")
    assert_refused(detect(*command), "did not make")
    foreign.unlink()
    assert detect(*command).returncode == 0


def test_a_torn_last_line_is_dropped_and_a_strangers_file_is_left_alone(tmp_path):
    (path := tmp_path / "a.csv").write_text("head\nwhole\n" + "torn" * 40_000)
    with growing_file(path, header="head\n") as file:
        file.write("new\n")
    assert path.read_text() == "head\nwhole\nnew\n"
    with pytest.raises(hullspot.HullspotError, match="something else"), growing_file(path, header="other\n"):
        pass
    assert path.read_text() == "head\nwhole\nnew\n"


def test_a_run_that_is_killed_between_two_outputs_resumes_to_the_result_of_a_whole_one(model, scenes, tmp_path):
    assert cut_off(model, LAST_WRITER) == -signal.SIGKILL
    assert sources(tmp_path / "f.jsonl") == ["in/a.tif", "in/b.tif"]
    (scenes / "a.tif").touch()
    for expected in ("2 images. 1 done before", "0 images. 3 done before"):
        result = detect(model, "in", "--resume", *OUTPUTS)
        assert (result.returncode, expected in result.stderr) == (0, True), result.stderr
    detect(model, "in", *(name.replace("f.", "whole.") for name in OUTPUTS))
    for suffix in ("jsonl", "csv", "geojsonl"):
        assert (tmp_path / f"f.{suffix}").read_bytes() == (tmp_path / f"whole.{suffix}").read_bytes()
    resumed, whole = (pyogrio.raw.read(name, bbox=(104, 0, 106, 2))[2].tolist() for name in ("f.gpkg", "whole.gpkg"))
    assert sorted(resumed) == sorted(whole)
    assert len(whole) == len(list(csv.reader((tmp_path / "f.csv").read_text().splitlines()))) - 1 > 15


def test_a_scene_that_kills_the_process_twice_is_skipped_and_ctrl_c_does_not_count(model, scenes, tmp_path):
    codes = [cut_off(model, READING, number) for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL)]
    assert codes == [-signal.SIGKILL, 130, -signal.SIGKILL]
    assert_refused(detect(model, "in", "--resume", *OUTPUTS), "b.tif", "twice")
    assert sources(tmp_path / "f.jsonl") == ["in/a.tif", "in/c.tif"]
    assert '"failed": "in/b.tif' in (tmp_path / "f.csv.journal").read_text()
    shutil.copy(scenes / "a.tif", scenes / "b.tif")
    assert detect(model, "in", "--resume", *OUTPUTS).returncode == 0
    assert sources(tmp_path / "f.jsonl")[2:] == ["in/b.tif"]


def test_what_would_mix_or_repeat_finds_is_refused(model, scenes, tmp_path):
    again = ("in", "--resume", "-o", "f.jsonl")
    assert detect(model, "in/a.tif", "--resume", "-o", "f.jsonl").returncode == 0
    before = (tmp_path / "f.jsonl").read_text()
    other = with_metadata(model, tmp_path / "other.onnx", lambda fields: fields.update(scale=1.0))
    assert_refused(detect(other, *again), "another model")
    assert_refused(detect(model, *again, "--min-score", 0.9), "other options")
    assert_refused(detect(model, *again, "-o", "g.csv"), "other outputs")
    assert_refused(detect(model, *again, "-o", "g.geojson"), "cannot be appended", ".gpkg")
    assert_refused(detect(model, "in", "--resume"), "-o")
    assert (tmp_path / "f.jsonl").read_text() == before
    assert detect(model, "in", "-o", "f.jsonl", "-o", "plain.csv").returncode == 0
    assert_refused(detect(model, *again), "was changed")
    assert_refused(detect(model, "in", "--resume", "-o", "plain.csv"), "not begun")


def test_a_resumed_run_opens_only_new_scenes_and_a_refused_one_leaves_no_record(model, scenes, tmp_path):
    again = (model, "in", "--resume", "-o", "f.geojsonl")
    unplaced = write_scene(scenes / "d.tif", BLANK, crs=None)
    assert_refused(detect(*again, "--min-score", 0.9), "d.tif has no georeferencing")
    assert list(tmp_path.iterdir()) == [scenes]
    unplaced.unlink()
    assert detect(*again).returncode == 0
    write_scene(scenes / "d.tif", BLANK)
    with mock.patch("rasterio.open", wraps=rasterio.open) as opened:
        assert "1 image. 3 done before" in detect(*again).stderr
    assert {call.args[0] for call in opened.call_args_list} == {str(scenes / "d.tif")}


def test_a_url_is_known_by_what_its_query_chooses_and_not_by_its_signature(tmp_path):
    first, signed_again, other = (
        scene_key(f"https://host/get.tif?{query}", tmp_path)
        for query in (
            "id=7781&X-Amz-Signature=a&se=1",
            "id=7781&X-Amz-Signature=b&se=2",
            "id=7782&X-Amz-Signature=a&se=1",
        )
    )
    assert first == signed_again != other


@pytest.mark.parametrize(
    ("name", "early", "colours"),
    [("T48NUG_{}.tif", "B01", ("B04", "B03", "B02")), ("LC08_L1TP_{}.TIF", "B1", ("B4", "B3", "B2"))],
)
def test_the_first_band_to_arrive_does_not_stand_for_its_scene(model, tmp_path, name, early, colours):
    again, pixels = (model, tmp_path / "in", "--resume", "-o", tmp_path / "f.jsonl"), harbour(30).pixels[:64, :64]
    write_scene(tmp_path / "in" / name.format(early), pixels[..., 2])
    assert_refused(detect(*again), "lacks the taught bands")
    for index, band in enumerate(colours):
        write_scene(tmp_path / "in" / name.format(band), pixels[..., index])
    assert detect(*again).returncode == 0
    assert sources(tmp_path / "f.jsonl") == [str(tmp_path / "in" / name.format("*"))]


def test_a_scene_is_offered_once_and_only_when_it_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "SETTLE_S", 0.05)
    watcher, path = watching.Watcher(tmp_path), tmp_path / "a.tif"

    def after_a_pause():
        first = watcher.poll()
        time.sleep(0.06)
        return first, watcher.poll()

    (tmp_path / "b.tif.part").write_bytes(b"on its way")
    with path.open("wb", buffering=0) as stalled:
        stalled.write(b"half")
        assert after_a_pause() == ([], [])
        stalled.write(b" and half")
    assert after_a_pause() == ([], [str(path)])
    assert after_a_pause() == ([], [])
    path.write_bytes(b"another")
    assert watcher.has_changed(str(path))
    assert after_a_pause() == ([], [str(path)])


def test_a_watch_opens_only_the_band_files_that_are_arriving(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "SETTLE_S", 0)
    watcher, bands = watching.Watcher(tmp_path), ("red", "green", "blue")
    for scene in ("old", "new"):
        files = [str(write_scene(tmp_path / f"{scene}_{band}.tif", BLANK)) for band in bands]
        with mock.patch("rasterio.open", wraps=rasterio.open) as opened:
            assert (watcher.poll(), watcher.poll()) == ([str(tmp_path / f"{scene}_*.tif")], [])
        assert sorted(call.args[0] for call in opened.call_args_list) == sorted(files)


def test_a_watch_takes_each_whole_scene_once_across_a_restart(model, scenes, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    found, log, whole = tmp_path / "f.jsonl", tmp_path / "log", (scenes / "b.tif").read_bytes()
    command = [sys.executable, "-m", "hullspot", "detect", model, "--watch", "inbox", "-o", found, "--threads", "1"]
    shutil.copy(scenes / "a.tif", inbox)
    (inbox / "b.tif").write_bytes(whole[: len(whole) // 2])
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as first:
        try:
            wait_for(lambda: "b.tif" in log.read_text())
            assert_refused(detect(model, "--watch", "inbox", "-o", found), "another run")
            assert_refused(detect(model, "in", "-o", found), "another run")
        finally:
            first.kill()
    assert sources(found) == ["inbox/a.tif"]
    (inbox / "b.tif").write_bytes(whole)
    for index, band in enumerate(("red", "green", "blue")):
        write_scene(tmp_path / f"new/c_{band}.tif", harbour(32).pixels[..., index])
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as second:
        try:
            wait_for(lambda: "Watching" in log.read_text())
            (tmp_path / "new").rename(inbox / "new")
            wait_for(lambda: "c_*.tif: " in log.read_text())
        finally:
            second.terminate()
    assert second.returncode == 0, log.read_text()
    assert sources(found) == ["inbox/a.tif", "inbox/b.tif", "inbox/new/c_*.tif"]


def test_a_local_cluster_gives_the_finds_of_one_process_when_a_worker_is_killed(model, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WINDOWS_A_TASK", 2)
    write_scene(scenes / "0-large.tif", deep(np.tile(harbour(30).pixels[:320], (1, 30, 1))), tiled=True)
    (scenes / "b.tif").write_bytes((scenes / "b.tif").read_bytes()[:99_000])
    arguments = (model, "in", "--exclude", write_area(tmp_path / "land.geojson", ring(105.1, 0, 105.2, 2)))
    assert_refused(detect(*arguments, "--threads", 1, "-o", "one.jsonl"), "b.tif")

    def die_once_within_the_large_scene():
        from hullspot.runtime.archive.cluster import _Task

        def fatal(task, real=_Task.__call__):
            if task._windows[0].left > 9000 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return real(task)

        _Task.__call__ = fatal

    with cluster.local_cluster(1) as local, Client(local) as client:
        client.run(die_once_within_the_large_scene)
        pids = client.run(os.getpid)
        connections = [one for pid in (os.getpid(), *pids.values()) for one in psutil.Process(pid).net_connections()]
        assert {one.laddr.ip for one in connections if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        result = detect(*arguments, "--threads", 1, "--cluster", local.scheduler_address, "-o", "many.jsonl")
    assert (tmp_path / "killed").exists()
    assert_refused(result, "b.tif")
    assert (tmp_path / "many.jsonl").read_text() == (tmp_path / "one.jsonl").read_text()
    assert len(json_lines((tmp_path / "many.jsonl").read_text())[0]["detections"]) > 20


def test_a_local_cluster_ends_with_its_run(model, scenes, tmp_path):
    before = set(psutil.Process().children(recursive=True))
    assert detect(model, "in", "--cluster", "local", "--resume", "-o", "f.jsonl").returncode == 0
    assert sources(tmp_path / "f.jsonl") == ["in/a.tif", "in/b.tif", "in/c.tif"]
    left = set(psutil.Process().children(recursive=True)) - before
    assert not [child for child in left if "spawn_main" in " ".join(child.cmdline())]

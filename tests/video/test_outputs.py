"""What is written from video, and what is never overwritten."""

import csv
import resource
import shutil
import signal

import motmetrics
import numpy as np
import pytest

import hullspot
from benches.clips import write_clip
from hullspot.runtime.outputs.recording import open_mp4
from tests.detecting import PATIENCE_S, detect, lines_in, running, wait_for
from tests.footage import flight, length_of, pictures_in
from tests.support import assert_refused, json_lines


def test_every_output_has_every_frame_of_a_file(model, clip, tmp_path):
    result = detect(model, clip, "-o", "-", "-o", "a.jsonl", "-o", "a.csv", "-o", "a.txt", "-o", "a.mp4")
    lines = json_lines(result.stdout)
    assert (result.returncode, lines) == (0, json_lines((tmp_path / "a.jsonl").read_text()))
    assert [line["frame"] for line in lines] == list(range(30))
    assert [line["time_s"] for line in lines] == pytest.approx(np.arange(30) * 1001 / 30000, abs=1e-5)
    finds = [(line["frame"], find) for line in lines for find in line["detections"]]
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as table:
        assert [int(row["track"]) for row in csv.DictReader(table)] == [find["track"] for _, find in finds]
    mot = motmetrics.io.loadtxt("a.txt", fmt="mot15-2D")
    assert list(mot.index) == [(frame + 1, find["track"]) for frame, find in finds]
    assert mot[["X", "Y"]].to_numpy() == pytest.approx(np.array([find["box"][:2] for _, find in finds]), abs=0.011)
    ids = [find["track"] for _, find in finds]
    assert f"Tracked {sum(ids.count(one) >= 3 for one in set(ids))} container ship in 30 frames" in result.stderr
    pictures = pictures_in("a.mp4")
    assert (len(pictures), pictures[0].format.name) == (30, "yuv420p")
    assert length_of("a.mp4") == pytest.approx(1.001, abs=0.002)
    content = (tmp_path / "a.mp4").read_bytes()
    assert content.index(b"avc1") < content.index(b"moof") < content.index(b"mdat")
    changes = np.abs(pictures[9].to_ndarray(format="rgb24").astype(int) - flight()[0][9]).max(2)
    x, y = np.mean(lines[9]["detections"][0]["polygon"][:2], 0).astype(int)
    assert np.median(changes) < 8 < 40 < changes[y - 1 : y + 2, x - 1 : x + 2].max()


def test_a_recording_plays_on_after_a_night_without_frames(tmp_path):
    with open_mp4(tmp_path / "a.mp4") as encoder:
        for time_s in (5, 5.04, 30_000, 30_000.04, 30_001):
            encoder.write(flight()[0][0], time_s, 0.04)
    assert [picture.time for picture in pictures_in("a.mp4")] == pytest.approx([0, 0.04, 3600.04, 3600.08, 3601.04])


def test_images_folders_and_videos_go_in_one_command(model, harbours, tmp_path):
    for card in ("card/1", "card/2"):
        (tmp_path / card).mkdir(parents=True)
        write_clip(tmp_path / card / "DJI.MP4", flight()[0][: 2 + int(card[-1])])
    shutil.copy(harbours / "unseen/harbour-1.jpg", "card/photo.jpg")
    for _ in range(2):
        result = detect(model, "card", harbours / "unseen/harbour-2.jpg", "-o", "a.jsonl", "-o", "card/out/")
        lines = json_lines((tmp_path / "a.jsonl").read_text())
        assert (result.returncode, [line["frame"] for line in lines]) == (0, [0, 0, 0, 1, 2, 0, 1, 2, 3])
    assert [len(pictures_in(f"card/out/{name}.mp4")) for name in ("DJI", "DJI-2")] == [3, 4]
    assert len([*tmp_path.glob("card/out/**/*.jpg"), *tmp_path.glob("card/out/*.mp4")]) == 4
    assert [frame.index for frame, _ in hullspot.Detector(model).stream("card")] == [0, 0, 1, 2, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.mp4 -o a.mp4", "is an input"),
        ("a.mp4 -o {name}.mp4", "is an input"),
        ("a.mp4 -o .", "did not make"),
        ("c.jpg -o .", "did not make"),
        ("a.mp4 b.mp4 -o c.mp4", "Put {name} in it"),
        ("a.mp4 -o c.jpg", "cannot hold video"),
        ("a.mp4 c.jpg -o c.mp4", "no output takes images"),
        ("c.jpg -o c.mp4", "output for video"),
        ("env:NO_SUCH_CAMERA", "NO_SUCH_CAMERA is not set"),
    ],
)
def test_outputs_that_cannot_serve_are_refused_at_the_start(model, clip, tmp_path, arguments, words):
    before = {tmp_path / name: clip.read_bytes() for name in ("a.mp4", "b.mp4")}
    for path, content in before.items():
        path.write_bytes(content)
    assert_refused(detect(model, *arguments.split()), words)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_file_keeps_what_it_has_and_what_was_there(model, tmp_path, sent):
    part = write_clip(tmp_path / "part.ts", flight()[0]).read_bytes()
    (tmp_path / "long.ts").write_bytes(part * 300)
    (tmp_path / "a.jsonl").write_text("earlier")
    with running(model, "long.ts", "-o", "a.jsonl", "-o", "a.mp4") as process:
        wait_for(lambda: lines_in(tmp_path / "a-2.jsonl") > 5)
        process.send_signal(sent)
        assert process.wait(PATIENCE_S) == 128 + sent
        assert "a-2.jsonl holds the frames so far" in process.stderr.read()
    assert (tmp_path / "a.jsonl").read_text() == "earlier"
    assert 0 <= len(json_lines((tmp_path / "a-2.jsonl").read_text())) - len(pictures_in("a.mp4")) <= 1


@pytest.mark.parametrize("name", ["a.mp4", "a.jsonl"])
def test_a_full_disk_gets_a_clear_error(model, clip, tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        assert_refused(detect(model, clip, "-o", name), f"cannot write {name}: File too large")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert name == "a.mp4" or json_lines((tmp_path / name).read_text())

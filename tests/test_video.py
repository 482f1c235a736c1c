"""Video files, pipes and arrays, and what is written from them."""

import csv
import functools
import http.server
import os
import resource
import shutil
import signal
import subprocess
import threading
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import motmetrics
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hullspot
from benches.clips import LIKE_A_CAMERA, write_clip
from benches.tracking import accumulate, score
from hullspot import HullspotError
from hullspot.runtime.outputs.recording import open_mp4
from hullspot.runtime.video.clock import Clock
from tests.footage import (
    PATIENCE_S,
    VIEW,
    detect,
    difference,
    flight,
    length_of,
    lines_in,
    pictures_in,
    running,
    wait_for,
)
from tests.support import json_lines


@pytest.fixture(scope="module")
def detector(model):
    return hullspot.Detector(model)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "pan.mp4", flight()[0], Fraction(30000, 1001))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encode(path, frames, codec="libx264", times=None, pixel_format="yuv420p", prepare=None, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 25)
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = frames[0].shape[:2], pixel_format
        if times:
            context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for index, pixels in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            if times:
                picture.pts, picture.time_base = round(1000 * times[index]), Fraction(1, 1000)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return Path(path)


def y4m(frames):
    header = f"YUV4MPEG2 W{VIEW[0]} H{VIEW[1]} F30:1 Ip A1:1 C420jpeg\n".encode()
    return header + b"".join(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in frames)


def test_every_output_has_every_frame_of_a_file(model, clip, tmp_path):
    result = detect(model, clip, "-o", "-", "-o", "a.jsonl", "-o", "a.csv", "-o", "a.txt", "-o", "a.mp4")
    lines = json_lines(result.stdout)
    assert (result.exit_code, lines) == (0, json_lines((tmp_path / "a.jsonl").read_text()))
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


def test_ids_hold_while_the_camera_pans(detector, clip):
    figures = score([accumulate(flight()[1], (found for _, found in detector.stream(clip)), VIEW)])
    assert figures["num_switches"] == 0
    assert figures["idf1"] > 0.85


def test_without_tracking_a_frame_gets_what_an_image_would(detector, model, clip):
    for frame, found in detector.stream(clip, track=False):
        assert found.track_ids is None
        assert np.array_equal(found.xyxy, detector(frame.pixels).xyxy)
    assert json_lines(detect(model, clip, "--no-track").stdout)[0]["detections"][0]["track"] is None


def test_a_variable_rate_keeps_its_times_and_its_length(model, tmp_path):
    times = [0, 0.04, 0.05, 0.5, 0.54, 2.0, 2.04, 2.08]
    source = encode(tmp_path / "phone.mkv", flight()[0][:8], times=times)
    assert [line["time_s"] for line in json_lines(detect(model, source, "-o", "-", "-o", "a.mp4").stdout)] == times
    assert [picture.time for picture in pictures_in("a.mp4")] == pytest.approx(times)
    assert length_of("a.mp4") == pytest.approx(length_of(source), abs=0.002)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotation_tag_is_followed(model, detector, tmp_path, degrees):
    upright = flight()[0][:3]
    stored = [np.rot90(frame, -degrees // 90) for frame in upright]
    source = encode(tmp_path / "phone.mp4", stored, prepare=lambda _, stream: stream.set_display_rotation(degrees))
    assert cv2.VideoCapture(str(source)).read()[1].shape == upright[0].shape
    assert difference(cv2.VideoCapture(str(source)).read()[1][..., ::-1], upright[0]) < 6
    assert difference(next(detector.stream(source))[0].pixels, upright[0]) < 6
    detect(model, source, "--min-score", 1, "-o", "a.mp4")  # so that no box is drawn
    picture = pictures_in("a.mp4")[0]
    assert (picture.rotation, difference(picture.to_ndarray(format="rgb24"), upright[0]) < 12) == (0, True)


def test_odd_sides_are_read_and_written(model, tmp_path):
    source = encode(tmp_path / "odd.mp4", [frame[:201, :333] for frame in flight()[0][:4]], pixel_format="yuv444p")
    assert detect(model, source, "-o", "a.mp4").exit_code == 0
    assert [(picture.width, picture.height) for picture in pictures_in("a.mp4")] == [(334, 202)] * 4


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("B-frames.AVI", "libx264", "yuv420p"),
        ("raw.h264", "libx264", "yuv420p"),
        ("late start.ts", "libx264", "yuv420p"),
        ("ten: bits 100%d.mkv", "libx264", "yuv420p10le"),
        ("порт.mov", "mjpeg", "yuvj422p"),
        ("old.mpg", "mpeg2video", "yuv420p"),
    ],
)
def test_other_kinds_of_file_give_the_same_frames_and_times(detector, tmp_path, name, codec, pixel_format):
    encode("a." + name.split(".")[1].lower(), flight()[0][:12], codec, None, pixel_format).rename(name)
    frames = [frame for frame, _ in detector.stream(name)]
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(12) / 25)
    assert difference(frames[5].pixels, flight()[0][5]) < 6


@pytest.mark.parametrize(("space", "weights"), [(1, (0.2126, 0.0722)), (6, (0.299, 0.114))])
def test_colours_follow_the_file_s_matrix(detector, space, weights):
    red, green, blue = colour = (200, 40, 30)
    luma = weights[0] * red + (1 - sum(weights)) * green + weights[1] * blue
    chroma = ((blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0]))
    levels = [16 + luma * 219 / 255] * 4 + [128 + value * 224 / 255 for value in chroma]
    with av.open("a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.colorspace = 64, 64, space
        planes = np.repeat(np.round(levels), 1024).astype(np.uint8).reshape(96, 64)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")), *stream.encode()])
    assert next(detector.stream("a.mp4"))[0].pixels[32, 32].tolist() == pytest.approx(colour, abs=4)


def test_a_title_in_another_encoding_does_not_matter(detector, tmp_path):
    source = encode(tmp_path / "a.mkv", flight()[0][:2], prepare=lambda file, _: file.metadata.update(title="Malmo"))
    source.write_bytes(source.read_bytes().replace(b"Malmo", "Malmö".encode("latin-1")))
    assert len(list(detector.stream(source))) == 2


def test_the_resolution_may_change_in_mid_stream(model, tmp_path):
    frames = flight()[0]
    larger = [cv2.resize(frame, (480, 360)) for frame in frames[6:12]]
    parts = [write_clip(tmp_path / f"{number}.ts", part) for number, part in enumerate([frames[:6], larger])]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    lines = json_lines(detect(model, "both.ts", "-o", "-", "-o", "a.mp4").stdout)
    assert [line["time_s"] for line in lines] == pytest.approx(np.arange(12) / 30, abs=1e-4)
    before, after = ({find["track"]: find["box"] for find in lines[index]["detections"]} for index in (5, 6))
    assert len(both := before.keys() & after.keys()) >= 2
    assert np.median([np.abs(np.divide(after[track], 1.25) - before[track]) for track in both]) < 8
    assert [(picture.width, picture.height) for picture in pictures_in("a.mp4")] == [VIEW] * 12


@pytest.mark.parametrize(("damaged", "next_key"), [(14, 20), (0, 10)])
def test_a_corrupt_packet_costs_its_frames_and_not_the_run(model, tmp_path, damaged, next_key):
    source = write_clip(tmp_path / "a.mp4", flight()[0], **LIKE_A_CAMERA)
    with av.open(str(source)) as container:
        packet = list(container.demux(video=0))[damaged]
    content = bytearray(source.read_bytes())
    content[packet.pos : packet.pos + packet.size] = np.random.default_rng(0).bytes(packet.size)
    source.write_bytes(content)
    result = detect(model, source)
    places = {round(30 * line["time_s"]) for line in json_lines(result.stdout)}
    assert set(range(30)) - set(range(damaged, next_key)) <= places <= set(range(30)) - {damaged}
    assert (result.exit_code, "damaged" in result.stderr) == (0, True)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "timecode.mov"])
def test_a_file_that_is_cut_short_gives_its_frames_and_is_named(model, tmp_path, name):
    def stamp(_, stream):
        stream.metadata.update({"timecode": "01:00:00:00"} if "timecode" in name else {})

    options = {"movflags": "faststart"} if name.endswith((".mp4", ".mov")) else {}
    source = encode(tmp_path / name, flight()[0], "mjpeg", None, "yuvj420p", stamp, **options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    result = detect(model, source)
    assert (result.exit_code, f"{name} is cut short" in result.stderr) == (1, True)
    assert 15 < len(json_lines(result.stdout)) < 30


def test_an_avi_that_was_written_to_a_pipe_is_whole(detector):
    with Path("a.avi").open("wb") as file, av.open(SimpleNamespace(write=file.write), "w", "avi") as container:
        stream = container.add_stream("mpeg4", 25)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(flight()[0][0], format="rgb24")), *stream.encode()])
    assert len(list(detector.stream("a.avi"))) == 1


def test_joined_recordings_may_differ_in_their_packet_ids(detector, tmp_path):
    # The second starts after the 5 s in which FFmpeg looks for streams.
    first = encode(tmp_path / "1.ts", flight()[0][:12], times=list(range(12)))
    second = encode(tmp_path / "2.ts", flight()[0][:4], mpegts_start_pid="400")
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert len(list(detector.stream("both.ts"))) == 16


def test_a_recording_plays_on_after_a_night_without_frames(tmp_path):
    with open_mp4(tmp_path / "a.mp4") as encoder:
        for time_s in (5, 5.04, 30_000, 30_000.04, 30_001):
            encoder.write(flight()[0][0], time_s, 0.04)
    assert [picture.time for picture in pictures_in("a.mp4")] == pytest.approx([0, 0.04, 3600.04, 3600.08, 3601.04])


def test_bad_files_cost_only_themselves(model, clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "no index.mp4").write_bytes(clip.read_bytes()[:9000])
    (tmp_path / "words.avi").write_text("not a video\n" * 99)
    (tmp_path / "huge.y4m").write_text("YUV4MPEG2 W9000 H9000 F30:1 Ip A1:1 C420jpeg\nFRAME\n")
    with av.open("sound.mkv", "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), format="s16", layout="mono")
        sound.sample_rate = 8000
        container.mux(stream.encode(sound))
    write_clip(tmp_path / "ycgco.mp4", flight()[0][:1], **{"x264-params": "colormatrix=YCgCo"})
    bad = ["empty.mp4", "no index.mp4", "words.avi", "huge.y4m", "sound.mkv", "ycgco.mp4", "gone.mp4"]
    result = detect(model, *bad, clip)
    assert (result.exit_code, len(json_lines(result.stdout))) == (1, 30)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error:")]
    assert [name in line for name, line in zip(bad, errors, strict=True)] == [True] * 7
    (tmp_path / "a.jsonl").write_text("earlier")
    assert detect(model, "empty.mp4", "-o", "a.jsonl", "-o", "a.mp4").exit_code == 1
    assert ([path.name for path in tmp_path.glob("a*")], (tmp_path / "a.jsonl").read_text()) == (["a.jsonl"], "earlier")


def test_images_folders_and_videos_go_in_one_command(model, harbours, tmp_path):
    for card in ("card/1", "card/2"):
        (tmp_path / card).mkdir(parents=True)
        write_clip(tmp_path / card / "DJI.MP4", flight()[0][: 2 + int(card[-1])])
    shutil.copy(harbours / "unseen/harbour-1.jpg", "card/photo.jpg")
    for _ in range(2):
        result = detect(model, "card", harbours / "unseen/harbour-2.jpg", "-o", "a.jsonl", "-o", "card/out/")
        lines = json_lines((tmp_path / "a.jsonl").read_text())
        assert (result.exit_code, [line["frame"] for line in lines]) == (0, [0, 0, 0, 1, 2, 0, 1, 2, 3])
    assert [len(pictures_in(f"card/out/{name}.mp4")) for name in ("DJI", "DJI-2")] == [3, 4]
    assert len([*tmp_path.glob("card/out/**/*.jpg"), *tmp_path.glob("card/out/*.mp4")]) == 4
    assert [frame.index for frame, _ in hullspot.Detector(model).stream("card")] == [0, 0, 1, 2, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.mp4 -o a.mp4", "is an input"),
        ("a.mp4 -o {name}.mp4", "is an input"),
        ("a.mp4 -o .", "did not make"),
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
    with pytest.raises(HullspotError, match=words.replace("{", r"\{")):
        detect(model, *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("value", ["pilot:hush@127.0.0.1/1", '"rtsp://pilot:hush@127.0.0.1/1"'])
def test_a_mistyped_url_in_the_environment_keeps_its_password(model, clip, tmp_path, monkeypatch, value):
    monkeypatch.setenv("CAMERA", value)
    for arguments in (["env:CAMERA"], [clip, "-o", "env:CAMERA"]):
        with pytest.raises(HullspotError, match="CAMERA holds no URL") as refusal:
            detect(model, *arguments)
        assert ("hush" in str(refusal.value), list(tmp_path.iterdir())) == (False, [])


def test_a_recording_on_the_web_loses_no_frame(detector, tmp_path):
    write_clip(tmp_path / "a.mkv", flight()[0]).rename("download")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        frames = [frame.index for frame, _ in detector.stream(f"http://127.0.0.1:{server.server_port}/download")]
        server.shutdown()
    assert frames == list(range(30))


def test_stdin_loses_no_frame(model):
    with running(model, "-", "-o", "-", "-o", "{name}.mp4", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        feeder = threading.Thread(target=lambda: (process.stdin.buffer.write(y4m(flight()[0])), process.stdin.close()))
        feeder.start()
        lines = json_lines(process.stdout.read())
        assert (process.wait(), [line["frame"] for line in lines]) == (0, list(range(30)))
    assert lines[-1]["time_s"] == pytest.approx(29 / 30, abs=1e-5)
    assert len(pictures_in("stdin.mp4")) == 30


def test_a_live_pipe_gives_its_newest_frame(detector, tmp_path):
    os.mkfifo("camera")
    go_on, content, first = threading.Event(), y4m(flight()[0]), len(y4m(flight()[0][:2]))

    def send():
        with (tmp_path / "camera").open("wb") as pipe:
            pipe.write(content[:first]), pipe.flush(), go_on.wait(), pipe.write(content[first:])

    threading.Thread(target=send, daemon=True).start()
    stream = detector.stream("camera", live=True)
    next(stream), go_on.set()
    wait_for(lambda: not any(thread.name == "hullspot-decode" for thread in threading.enumerate()))
    assert [(frame.index, frame.dropped) for frame, _ in stream] == [(29, 28)]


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
        with pytest.raises(HullspotError, match=f"cannot write {name}: File too large"):
            detect(model, clip, "-o", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert name == "a.mp4" or json_lines((tmp_path / name).read_text())


def test_leaving_the_loop_releases_the_file_and_the_threads(detector, clip):
    threads = set(threading.enumerate())
    for _ in detector.stream(clip):
        assert str(clip) in [file.path for file in psutil.Process().open_files()]
        break
    wait_for(lambda: set(threading.enumerate()) <= threads)
    assert str(clip) not in [file.path for file in psutil.Process().open_files()]


def test_arrays_are_tracked_even_from_one_buffer(detector, clip):
    def refilled(buffer):
        for picture in pictures_in(clip):
            buffer[:] = picture.to_ndarray(format="rgb24")
            yield buffer

    of_arrays = [found.tracks for _, found in detector.stream(refilled(np.empty_like(flight()[0][0])))]
    assert of_arrays == [found.tracks for _, found in detector.stream(clip)]
    assert list(detector.stream([])) == []
    assert len(list(detector.stream(np.zeros((2, 1, 40, 3), np.uint8)))) == 2
    for wrong in (flight()[0][0], 0, [np.zeros((9, 9, 3))]):
        with pytest.raises(HullspotError):
            list(detector.stream(wrong))


@given(st.lists(st.none() | st.floats(-1e5, 1e5), max_size=30), st.booleans())
def test_time_never_runs_backwards(stamps, live):
    clock = Clock()
    places = [clock.place(stamp, 0.04, 0.05 * index if live else None) for index, stamp in enumerate(stamps)]
    assert places == sorted(places)
    assert places[:1] in ([], [0])

"""Video files of many kinds, whole and damaged."""

from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benches.clips import LIKE_A_CAMERA, write_clip
from hullspot.runtime.video.clock import Clock
from tests.detecting import detect
from tests.footage import VIEW, difference, encode, flight, length_of, pictures_in
from tests.support import json_lines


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
    assert detect(model, source, "-o", "a.mp4").returncode == 0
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
    assert (result.returncode, "damaged" in result.stderr) == (0, True)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "timecode.mov"])
def test_a_file_that_is_cut_short_gives_its_frames_and_is_named(model, tmp_path, name):
    def stamp(_, stream):
        stream.metadata.update({"timecode": "01:00:00:00"} if "timecode" in name else {})

    options = {"movflags": "faststart"} if name.endswith((".mp4", ".mov")) else {}
    source = encode(tmp_path / name, flight()[0], "mjpeg", None, "yuvj420p", stamp, **options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    result = detect(model, source)
    assert (result.returncode, f"{name} is cut short" in result.stderr) == (1, True)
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
    assert (result.returncode, len(json_lines(result.stdout))) == (1, 30)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error:")]
    assert [name in line for name, line in zip(bad, errors, strict=True)] == [True] * 7
    (tmp_path / "a.jsonl").write_text("earlier")
    assert detect(model, "empty.mp4", "-o", "a.jsonl", "-o", "a.mp4").returncode == 1
    assert ([path.name for path in tmp_path.glob("a*")], (tmp_path / "a.jsonl").read_text()) == (["a.jsonl"], "earlier")


@given(st.lists(st.none() | st.floats(-1e5, 1e5), max_size=30), st.booleans())
def test_time_never_runs_backwards(stamps, live):
    clock = Clock()
    places = [clock.place(stamp, 0.04, 0.05 * index if live else None) for index, stamp in enumerate(stamps)]
    assert places == sorted(places)
    assert places[:1] in ([], [0])

"""Files, pipes, the web and arrays as sources of frames."""

import functools
import http.server
import os
import subprocess
import threading

import cv2
import numpy as np
import psutil
import pytest

from benches.clips import write_clip
from benches.tracking import accumulate, score
from hullspot import HullspotError
from tests.detecting import detect, running, wait_for
from tests.footage import VIEW, flight, pictures_in
from tests.support import assert_refused, json_lines


def y4m(frames):
    header = f"YUV4MPEG2 W{VIEW[0]} H{VIEW[1]} F30:1 Ip A1:1 C420jpeg\n".encode()
    return header + b"".join(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in frames)


def test_ids_hold_while_the_camera_pans(detector, clip):
    figures = score([accumulate(flight()[1], (found for _, found in detector.stream(clip)), VIEW)])
    assert figures["num_switches"] == 0
    assert figures["idf1"] > 0.85


def test_without_tracking_a_frame_gets_what_an_image_would(detector, model, clip):
    for frame, found in detector.stream(clip, track=False):
        assert found.track_ids is None
        assert np.array_equal(found.xyxy, detector(frame.pixels).xyxy)
    assert json_lines(detect(model, clip, "--no-track").stdout)[0]["detections"][0]["track"] is None


@pytest.mark.parametrize("value", ["pilot:hush@127.0.0.1/1", '"rtsp://pilot:hush@127.0.0.1/1"'])
def test_a_mistyped_url_in_the_environment_keeps_its_password(model, clip, tmp_path, monkeypatch, value):
    monkeypatch.setenv("CAMERA", value)
    for arguments in (["env:CAMERA"], [clip, "-o", "env:CAMERA"]):
        assert_refused(result := detect(model, *arguments), "CAMERA holds no URL")
        assert ("hush" in result.stderr, list(tmp_path.iterdir())) == (False, [])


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

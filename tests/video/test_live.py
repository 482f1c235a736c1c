"""Live streams, from a real RTSP server and over UDP, on loopback."""

import os
import pty
import re
import signal
import socket
import threading
import time
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

import pytest

import hullspot
from benches.clips import LIKE_A_CAMERA, write_clip
from benches.serving import MEDIAMTX, NO_MEDIAMTX, PASSWORD, Server, camera, free_port
from hullspot.runtime.video import decoding, feeds
from hullspot.runtime.video.retrying import BackOff
from tests.detecting import PATIENCE_S, detect, lines_in, running, wait_for
from tests.footage import VIEW, flight, pictures_in
from tests.support import json_lines


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames = flight()[0][:10]
    return write_clip(tmp_path_factory.mktemp("clips") / "loop.mp4", frames + frames[::-1], **LIKE_A_CAMERA)


@pytest.fixture
def server(tmp_path_factory, clip):
    """With a camera at /mast."""
    if not MEDIAMTX and not os.environ.get("CI"):
        pytest.skip(NO_MEDIAMTX)
    with Server(tmp_path_factory.mktemp("server")) as server, camera(clip, server.url("mast")):
        yield server
        server.process.kill()


def decoders():
    return [thread for thread in threading.enumerate() if thread.name == "hullspot-decode"]


def until(stream, condition):
    deadline = time.monotonic() + PATIENCE_S
    for frame, _ in stream:
        assert time.monotonic() < deadline, "it never happened"
        if condition(frame):
            return frame
    pytest.fail("the stream ended")


def test_a_slow_reader_gets_the_newest_frame_and_the_drops_are_counted(detector, server):
    frames = []
    for frame, found in islice(detector.stream(server.url("mast")), 4):
        frames.append(frame)
        assert len(found)
        time.sleep(0.4)
    assert frames[-1].index > 20
    assert frames[-1].dropped == frames[-1].index - 3
    assert frames[-1].time_s - frames[1].time_s == pytest.approx((frames[-1].index - frames[1].index) / 30, abs=0.01)
    arrived = datetime.strptime(frames[-1].time_utc, "%Y-%m-%dT%H:%M:%S.%f%z")
    assert 0 < (datetime.now(timezone.utc) - arrived).total_seconds() < 10
    wait_for(lambda: not decoders())


@pytest.mark.parametrize("trouble", ["restart", "stall"])
def test_a_lost_stream_comes_back_and_the_other_goes_on(detector, server, clip, monkeypatch, capsys, trouble):
    monkeypatch.setattr(decoding, "SILENCE_S", 0.7)
    udp = f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    with camera(clip, f"{udp}?pkt_size=1316"):
        stream = detector.stream([server.url("mast"), udp])
        before = until(stream, lambda frame: frame.source != udp)
        capsys.readouterr()
        server.__exit__() if trouble == "restart" else server.process.send_signal(signal.SIGSTOP)
        until(stream, lambda _: f"no video from rtsp://127.0.0.1:{server.port}/mast" in capsys.readouterr().err)
        start = until(stream, lambda frame: frame.source == udp)
        until(stream, lambda frame: frame.source == udp and frame.index > start.index + 15)
        back_at = time.monotonic()
        server.__enter__() if trouble == "restart" else server.process.send_signal(signal.SIGCONT)
        after = until(stream, lambda frame: frame.source != udp and frame.decoded_at > back_at and frame.reconnections)
        stream.close()
    assert after.time_s > before.time_s + 0.4
    assert after.index > before.index


def test_waits_double_up_to_a_limit():
    back_off = BackOff()
    assert [back_off.next_s() for _ in range(7)] == [0.25, 0.5, 1, 2, 4, 5, 5]


def test_a_stream_that_never_answers_or_refuses_the_password_is_an_error(model, server, monkeypatch):
    monkeypatch.setattr(feeds, "FIRST_FRAME_S", 0.2)
    for url, cause in [(server.url("mast", "wrong-9Xk"), "401"), (server.url("nothing"), "404")]:
        result = detect(model, url)
        assert (result.returncode, result.stdout) == (1, "")
        assert re.search(f"error: cannot read rtsp://127.0.0.1.*{cause}", result.stderr)
        assert "wrong-9Xk" not in result.stderr
        assert PASSWORD not in result.stderr


def test_python_hears_of_a_refused_password_while_another_stream_works(detector, server):
    with pytest.raises(hullspot.HullspotError, match="401"):
        until(detector.stream([server.url("mast"), server.url("mast", "wrong-9Xk")]), lambda _: False)


def test_a_service_survives_a_kill_keeps_its_secret_and_ends_on_a_signal(model, server, tmp_path):
    arguments = [
        model,
        "env:CAMERA",
        *(part for kind in ("jsonl", "csv", "txt", "mp4") for part in ("-o", f"a.{kind}")),
    ]
    options = {"cwd": tmp_path, "env": os.environ | {"CAMERA": server.url("mast")}}
    with running(*arguments, **options) as process:
        wait_for(lambda: lines_in(tmp_path / "a.jsonl") > 35)
        process.kill()
        logs = process.stderr.read()
    first = {path: path.read_bytes() for path in tmp_path.iterdir()}
    count = len(json_lines(first[tmp_path / "a.jsonl"].decode()))
    assert len(pictures_in(tmp_path / "a.mp4")) >= count - 20
    with running(*arguments, **options) as process:
        wait_for(lambda: lines_in(tmp_path / "a.jsonl") > count + 5)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
        logs += process.stderr.read()
    assert re.search(r"Tracked \d+ container ship in \d+ frames of rtsp://.* dropped, 0 reconnections", logs)
    assert all(path.read_bytes().startswith(content) for path, content in first.items())
    assert all((tmp_path / name).read_bytes() == first[tmp_path / name] for name in ("a.mp4", "a.txt"))
    added = len(json_lines((tmp_path / "a.jsonl").read_text())) - count
    assert 0 <= added - len(pictures_in(tmp_path / "a-2.mp4")) <= 1
    assert (tmp_path / "a.csv").read_text().count("source,frame") == 1
    assert not any(PASSWORD.encode() in text for text in [logs.encode(), *map(Path.read_bytes, tmp_path.iterdir())])


def test_a_terminal_shows_the_status_and_ctrl_c_ends_a_stalled_run_within_2_s(model, server, tmp_path):
    screen, terminal = pty.openpty()
    options = {"stderr": terminal, "env": os.environ | {"TERM": "xterm", "COLUMNS": "200"}}
    with running(model, server.url("mast"), "-o", tmp_path / "a.mp4", **options) as process:
        os.close(terminal)
        shown, start = b"", time.monotonic()
        while not re.search(rb"mast: [\d.]+ FPS, lag \d+ ms, \d+ dropped, 0 reconnections", shown):
            assert time.monotonic() < start + PATIENCE_S, shown
            shown += os.read(screen, 4096)
        slowness = max(1, (time.monotonic() - start) / 2)  # An idle machine gets this far in 2 s.
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(2 * slowness) == 0
    os.close(screen)
    assert pictures_in(tmp_path / "a.mp4")


def test_a_time_pattern_rotates_the_files_and_the_published_stream_can_be_read(model, detector, server, tmp_path):
    outputs = ["-o", "%Y/%H%M%S.jsonl", "-o", "%Y/{name}_%H%M%S.mp4", "-o", server.url("annotated")]
    with running(model, server.url("mast"), *outputs, cwd=tmp_path) as process:
        wait_for(lambda: len(list(tmp_path.glob("*/*.mp4"))) >= 3)
        frame, _ = next(detector.stream(server.url("annotated")))
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
        assert PASSWORD not in process.stderr.read()
    assert frame.pixels.shape == (VIEW[1], VIEW[0], 3)
    outline = (frame.pixels[..., 0] > 200) & (frame.pixels[..., 1] > 180) & (frame.pixels[..., 2] < 110)
    assert outline.sum() > 500
    frames = [line["frame"] for path in sorted(tmp_path.glob("*/*.jsonl")) for line in json_lines(path.read_text())]
    assert frames == sorted(set(frames))
    parts = [pictures_in(path) for path in tmp_path.glob(f"*/127-0-0-1-{server.port}-mast_*.mp4")]
    assert 0 <= len(frames) - sum(map(len, parts)) <= 1
    assert all(part[0].time == 0 for part in parts)


def test_a_server_that_refuses_the_publisher_costs_no_other_output(model, server, clip):
    result = detect(model, clip, "-o", "-", "-o", server.url("annotated", "wrong-9Xk"))
    assert (result.returncode, len(json_lines(result.stdout))) == (1, 20)
    assert "nothing was published" in result.stderr
    assert "wrong-9Xk" not in result.stderr


def test_a_silent_server_does_not_hold_up_the_run(model, clip):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = detect(model, clip, "-o", "-", "-o", f"rtsp://127.0.0.1:{silent.getsockname()[1]}/annotated")
    assert (result.returncode, len(json_lines(result.stdout))) == (1, 20)
    assert "nothing was published" in result.stderr

"""A real RTSP server on loopback, and a camera that sends it a clip over and over."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from threading import Event, Thread

import av

MEDIAMTX = shutil.which("mediamtx", path=Path(__file__).parents[1] / "build/mediamtx/bin") or shutil.which("mediamtx")
NO_MEDIAMTX = "mediamtx is not installed: micromamba create -p $PWD/build/mediamtx -c conda-forge mediamtx"
USER, PASSWORD = "pilot", "hush-7Qz"
_TICK = Fraction(1, 90_000)


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """mediamtx, with RTSP over TCP and nothing else. It wants a password."""

    def __init__(self, folder: Path) -> None:
        self.port, self._settings = free_port(), folder / "mediamtx.yml"
        user = {"user": USER, "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        settings = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"], "authInternalUsers": [user]}
        others = dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False)
        self._settings.write_text(json.dumps({**settings, **others, "logLevel": "error", "paths": {"all_others": {}}}))

    def url(self, path: str, password: str = PASSWORD) -> str:
        return f"rtsp://{USER}:{password}@127.0.0.1:{self.port}/{path}"

    def __enter__(self) -> "Server":
        self.process = subprocess.Popen([MEDIAMTX, self._settings], cwd=self._settings.parent)
        while self.process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.02)
        raise RuntimeError("mediamtx did not start")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def camera(clip: Path, url: str, rate: float = 30) -> Iterator[None]:
    """Send the packets of a clip without B-frames at a steady rate, and connect again after a failure."""
    stop = Event()

    def run() -> None:
        while not stop.wait(0.05):
            with suppress(av.FFmpegError):
                _send(clip, url, rate, stop)

    (thread := Thread(target=run, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _send(clip: Path, url: str, rate: float, stop: Event) -> None:
    kind, options = ("rtsp", {"rtsp_transport": "tcp"}) if url.startswith("rtsp") else ("mpegts", {})
    with av.open(str(clip)) as source, av.open(url, "w", format=kind, container_options=options) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video=0) if packet.size]
        start, sent = time.monotonic(), 0
        while not stop.wait(max(0, start + sent / rate - time.monotonic())):
            content, is_keyframe = packets[sent % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK, is_keyframe
            packet.pts = packet.dts = round(sent / rate / _TICK)
            target.mux(packet)
            sent += 1

"""The annotated video, published to an RTSP server."""

import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Event, Thread
from urllib.parse import urlsplit

import av

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.core.urls import without_secrets
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.encoding import Encoder
from hullspot.runtime.outputs.recording import annotate
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.video.decoding import SILENCE_S, reason
from hullspot.runtime.video.retrying import BackOff
from hullspot.runtime.video.sources import require_one_video

_WAITING = 3  # frames
_CLOSING_S = 0.5
_OPTIONS = {"rtsp_transport": "tcp", "timeout": str(round(SILENCE_S * 1e6))}


@contextmanager
def open_publisher(output: Output) -> Iterator[Writer]:
    require_one_video(output.target, output.sources)
    publisher = _Publisher(output)
    thread = Thread(target=publisher.run, name="hullspot-publish", daemon=True)
    thread.start()
    try:
        yield publisher
    finally:
        publisher.stop()
        thread.join(_CLOSING_S)
        if not publisher.sent:
            output.on_error(HullspotError(f"nothing was published to {output.target}: {publisher.cause}."))


class _Publisher:
    """A server that is slow or down costs its own frames, and never holds up the run."""

    def __init__(self, output: Output) -> None:
        self._output, self._name = output, without_secrets(output.target)
        self._waiting: deque[tuple[Frame, Detections]] = deque(maxlen=_WAITING)
        self._changed, self._stop = Condition(), Event()
        self._zero_at: float | None = None
        self.sent, self.cause = 0, "it did not answer"

    def write(self, frame: Frame, found: Detections) -> None:
        if frame.time_utc is None and frame.time_s is not None:  # A recording is shown at its own speed.
            self._zero_at = self._zero_at or time.monotonic() - frame.time_s
            time.sleep(max(0, self._zero_at + frame.time_s - time.monotonic()))
        with self._changed:
            self._waiting.append((frame, found))
            self._changed.notify()

    def stop(self) -> None:
        self._stop.set()
        with self._changed:
            self._changed.notify()

    def run(self) -> None:
        back_off, warned = BackOff(), False
        while True:
            sent = self.sent
            try:
                return self._publish()
            except av.FFmpegError as error:
                self.cause = reason(error)
            except (OSError, ValueError) as error:
                self.cause = getattr(error, "strerror", None) or str(error)
            if self.sent > sent:
                back_off, warned = BackOff(), False
            if not warned:
                note(f"warning: cannot publish to {self._name} ({self.cause}). Trying again.")
            warned = True
            if self._stop.wait(back_off.next_s()):
                return None

    def _publish(self) -> None:
        _greet(self._name)
        with av.open(self._output.target, "w", format="rtsp", container_options=_OPTIONS) as container:
            encoder = Encoder(container)
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._stop.is_set())
                    if not self._waiting:
                        return
                    frame, found = self._waiting.popleft()
                annotate(encoder, frame, found, self._output.info)
                self.sent += 1


def _greet(url: str) -> None:
    """Wait for the server to answer. PyAV 17 holds the GIL while it connects, so a silent one would stop the run."""
    if not (parts := urlsplit(url)).hostname:
        raise ValueError("it names no server")
    with socket.create_connection((parts.hostname, parts.port or 554), SILENCE_S) as connection:
        connection.sendall(b"OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n")
        connection.recv(4096)

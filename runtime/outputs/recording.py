"""Annotated video as a fragmented MP4, which plays wherever it is cut off."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import av

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.drawing import draw
from hullspot.runtime.outputs.encoding import Encoder
from hullspot.runtime.outputs.series import next_file
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.video.sources import require_one_video

_WAITING = 3  # frames
_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "500000", "flush_packets": "1"}


@contextmanager
def open_recording(output: Output) -> Iterator[Writer]:
    require_one_video(output.target, output.sources)
    with (
        next_file(output.path, replace=not output.append) as path,
        open_mp4(path) as encoder,
        ThreadPoolExecutor(1, "hullspot-encode") as thread,
    ):
        yield (recorder := _Recorder(encoder, thread, path, output.info))
        recorder.wait(0)


@contextmanager
def open_mp4(path: Path) -> Iterator[Encoder]:
    with _write_errors(path):
        container = av.open(f"file:{path}", "w", format="mp4", container_options=_FRAGMENTS)
    try:
        yield Encoder(container)
    except BaseException:
        with suppress(av.FFmpegError):
            container.close()
        raise
    with _write_errors(path):
        container.close()


class _Recorder:
    """Draws and encodes in a thread of its own. The run waits for it when it falls behind, so no frame is lost."""

    def __init__(self, encoder: Encoder, thread: ThreadPoolExecutor, path: Path, info: ModelInfo) -> None:
        self._encoder, self._thread, self._path, self._info = encoder, thread, path, info
        self._waiting: deque[Future[None]] = deque()

    def write(self, frame: Frame, found: Detections) -> None:
        self._waiting.append(self._thread.submit(annotate, self._encoder, frame, found, self._info))
        self.wait(_WAITING)

    def wait(self, most: int) -> None:
        with _write_errors(self._path):
            while len(self._waiting) > most:
                self._waiting.popleft().result()


def annotate(encoder: Encoder, frame: Frame, found: Detections, info: ModelInfo) -> None:
    encoder.write(draw(frame.raster, found, info), frame.time_s or 0.0, getattr(frame, "duration_s", None))


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        with file_errors("write", path):
            yield
    except av.FFmpegError as error:
        raise HullspotError(f"cannot write {path}: {error.strerror}.") from error

"""One connection to a source, or one pass through a file, by PyAV."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

import av

from hullspot.core.errors import HullspotError
from hullspot.runtime.video.sources import STDIN, Kind, Source

SILENCE_S = 5.0  # A live source that sends no video for this long has stalled.
MAX_PIXELS = 8192 * 8192
_OPENING_S = 10.0
_MISSING_S = 0.2  # of the length that a file states
_STATED_LENGTHS = ("mov", "matroska", "avi")  # Other containers' lengths are guesses.
# Before version 19, PyAV refuses a file whose title is not UTF-8.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_UNKNOWN_FRAMES = 1 << 30  # what an AVI states if it was written to a pipe
_MATRICES = (0, 1, 2, 3, 4, 5, 6, 7, 9)  # of H.273, which FFmpeg converts to RGB
# In MPEG-TS, a joined recording or a restarted sender may carry the video under another packet id.
_OPTIONS = {"max_pixels": str(MAX_PIXELS), "merge_pmt_versions": "1"}
_LIVE_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "0"}
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_UDP_OPTIONS = {"overrun_nonfatal": "1", "buffer_size": str(4 << 20)}
_SCHEME_OPTIONS = {"rtsp": _RTSP_OPTIONS, "rtsps": _RTSP_OPTIONS, "udp": _UDP_OPTIONS}


class Decoder:
    """The pictures of an open source. A damaged packet costs only its own."""

    def __init__(self, source: Source, container: Any) -> None:
        self._source, self._container = source, container
        # Cover art is a video stream too.
        streams = [one for one in container.streams.video if not one.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise av.error.InvalidDataError(0, "it holds no video")
        self._stream = stream = streams[0]
        if (codec := stream.codec_context) is None:
            raise HullspotError(f"cannot decode {source.name}: its codec is unknown. Convert it to H.264.")
        if codec.width * codec.height > MAX_PIXELS:
            raise HullspotError(f"{source.name} has frames of over 8192 x 8192 pixels, the limit for video.")
        # A web address may turn out to be a recording, which waits for its reader.
        self.live = source.live and not (source.scheme.startswith("http") and container.duration)
        # A thread for each frame holds frames back.
        codec.thread_type = "SLICE" if source.endless else "AUTO"
        self.step_s = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self.length_s = None if self.live else _length_s(container, stream)
        self._unstamped = container.format.name == "avi"  # It stamps only the order of decoding.
        starts = stream.start_time is not None and not (self.live or self._unstamped)
        self.start_s = float(stream.start_time * stream.time_base) if starts else None
        self.damaged = 0

    def pictures(self, stop: Event) -> Iterator[av.VideoFrame]:
        heard, end_s = time.monotonic(), 0.0
        try:
            for packet in self._container.demux():
                if stop.is_set():
                    return
                # FFmpeg's own time-out misses a stream of which only the sound or the telemetry goes on.
                if self.live and self._source.kind is Kind.NETWORK and time.monotonic() - heard > SILENCE_S:
                    raise av.error.ExitError(0, "no video")
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.stream.type != "data":  # A timecode's one packet spans the whole file.
                    end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self._stream and packet.size:
                    yield from self._decode(packet)
                    heard = time.monotonic()
        except av.FFmpegError:
            yield from self._decode(None)
            raise
        yield from self._decode(None)
        self._check_whole(end_s)

    def _decode(self, packet: Any) -> list[av.VideoFrame]:
        try:
            pictures = self._stream.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return []
        self.damaged += sum(picture.is_corrupt for picture in pictures)
        for picture in pictures:
            if picture.colorspace not in _MATRICES:
                raise HullspotError(f"{self._source.name} has an unusual colour matrix. Convert it to BT.709.")
            picture.time_base = self._stream.time_base  # Those that are flushed out come without one.
            if self._unstamped:
                picture.pts = picture.dts
        return pictures

    def _check_whole(self, end_s: float) -> None:
        stated = self._source.kind is not Kind.PIPE and self._container.format.name.startswith(_STATED_LENGTHS)
        if stated and self.length_s and end_s < self.length_s - max(_MISSING_S, 3 * self.step_s):
            raise HullspotError(
                f"{self._source.name} is cut short: it ends after {end_s:.1f} of {self.length_s:.1f} s. Copy it again."
            )


def _length_s(container: Any, stream: Any) -> float | None:
    """The length that a file states for its video."""
    if container.format.name == "avi":  # FFmpeg shrinks its duration with the file.
        return float(stream.frames * stream.time_base) if stream.frames < _UNKNOWN_FRAMES else None
    if container.format.name.startswith("mov") and stream.duration:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


@contextmanager
def open_decoder(source: Source) -> Iterator[Decoder]:
    address, options = source.address, _OPTIONS | (_LIVE_OPTIONS if source.endless else {})
    how: dict[str, Any] = {}
    if source.kind is Kind.NETWORK:
        address = source.scheme + address[len(source.scheme) :]
        options |= _SCHEME_OPTIONS.get(source.scheme, {})
        how = {"timeout": (_OPENING_S, SILENCE_S)}
    elif source.kind is Kind.CAMERA:
        how = {"format": "v4l2", "timeout": (_OPENING_S, SILENCE_S)}
    else:
        if address == STDIN and (sys.stdin is None or sys.stdin.isatty()):
            raise HullspotError("the source - is Y4M video on stdin, but nothing is piped in.")
        address = "pipe:0" if address == STDIN else f"file:{address}"
        # A playlist under a video's name must not reach the network.
        options |= {"protocol_whitelist": address[:4]}
    with av.open(address, options=options, **_ANY_TITLE, **how) as container:
        yield Decoder(source, container)


def reason(error: av.FFmpegError) -> str:
    """The cause in a few words. PyAV's own message holds the address, with its password."""
    if isinstance(error, av.error.ExitError):
        return "it timed out"
    if isinstance(error, av.error.InvalidDataError | av.error.EOFError) and error.errno:
        return "it is damaged, cut short or not video"
    return str(error.strerror)

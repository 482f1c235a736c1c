"""Pictures as H.264 that a browser plays."""

from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from hullspot.runtime.resampling import resample

_TICK = Fraction(1, 90_000)
_KEY_EVERY_S = 2.0
_USUAL_STEP_S = 1 / 30
_LONGEST_GAP_S = 3600.0  # MP4 cannot hold one of 2 ** 31 ticks, and its muxer then crushes all later frames together.
# Without look-ahead each frame is written at once, so a run that is killed loses none inside the encoder.
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23"}
_BT601, _LIMITED_RANGE = 6, 1  # what OpenCV converts to


class Encoder:
    """Adds one stream to a container. It keeps the first picture's size, and later ones are fitted into that."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream: Any = None
        self._size, self._start_s = (0, 0), 0.0
        self._last_tick = -1
        self._key_s = -_KEY_EVERY_S

    def write(self, bgr: np.ndarray, time_s: float, duration_s: float | None = None) -> None:
        duration_s = duration_s or _USUAL_STEP_S
        if self._stream is None:
            self._start(bgr, time_s, duration_s)
        planes = cv2.cvtColor(_fitted(bgr, *self._size), cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), format="yuv420p")
        self._start_s = max(self._start_s, time_s - float(self._last_tick * _TICK) - _LONGEST_GAP_S)
        self._last_tick = max(round((time_s - self._start_s) / _TICK), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK
        if time_s - self._key_s >= _KEY_EVERY_S:
            picture.pict_type, self._key_s = av.video.frame.PictureType.I, time_s
        for packet in self._stream.encode(picture):
            packet.duration = round(duration_s / _TICK)
            self._container.mux(packet)

    def _start(self, bgr: np.ndarray, time_s: float, duration_s: float) -> None:
        rate = Fraction(1 / min(max(duration_s, 1 / 240), 1)).limit_denominator(1001)
        self._stream = stream = self._container.add_stream("libx264", rate, options=_X264)
        height, width = (side + side % 2 for side in bgr.shape[:2])
        codec, stream.time_base = stream.codec_context, _TICK
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.time_base, codec.colorspace, codec.color_range = _TICK, _BT601, _LIMITED_RANGE
        self._size, self._start_s = (width, height), time_s


def _fitted(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    if picture.shape[:2] == (height, width):
        return picture
    if not (0 <= height - picture.shape[0] <= 1 and 0 <= width - picture.shape[1] <= 1):
        zoom = min(width / picture.shape[1], height / picture.shape[0])
        picture = resample(picture, *(max(1, round(side * zoom)) for side in picture.shape[1::-1]))
    return cv2.copyMakeBorder(picture, 0, height - picture.shape[0], 0, width - picture.shape[1], cv2.BORDER_CONSTANT)

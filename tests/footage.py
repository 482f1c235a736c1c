"""Clips for the video tests, and what has become of them."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

from benches.clips import pan_over
from hullspot.core.geometry import bounds
from hullspot.demo.harbour import Harbour

VIEW = (384, 288)


@cache
def flight(count=30):
    """Frames of a camera that pans over a rendered harbour, and the ships' boxes in each."""
    harbour = Harbour(21)
    return tuple(zip(*pan_over(harbour.pixels, bounds(harbour.ships), VIEW, count, shake_px=1), strict=True))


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


def pictures_in(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def length_of(path):
    with av.open(str(path)) as container:
        return container.duration / av.time_base


def difference(picture, pixels):
    return np.abs(picture.astype(int) - pixels).mean()

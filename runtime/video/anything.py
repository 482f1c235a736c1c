"""`Detector.stream`: frames and their finds from images, videos, streams or arrays."""

import itertools
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.runtime.sources.folders import IMAGE_SUFFIXES, OnError, list_sources
from hullspot.runtime.sources.frame import ArrayRaster, Frame
from hullspot.runtime.video.finding import Finder
from hullspot.runtime.video.frames import VideoFrame
from hullspot.runtime.video.sources import describe, is_video

Results = Generator[tuple[Frame, Detections], None, None]
Stills = Callable[[list[str], OnError], Iterator[tuple[Frame, Detections]]]


def stream_anything(source: Any, new_finder: Callable[[], Finder], stills: Stills, live: bool) -> Results:
    """Closing the generator, as leaving its loop does, stops the decoders and closes their sources."""
    one_image = isinstance(source, np.ndarray) and (source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4))
    if one_image or not isinstance(source, os.PathLike | Iterable):
        raise HullspotError(
            "a source must be a path, a URL, a list of them or an iterable of arrays. For one image, call the detector."
        )
    rest = iter([source] if isinstance(source, str | os.PathLike) else source)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    if first and isinstance(first[0], str | os.PathLike):
        yield from _named(map(os.fspath, items), new_finder, stills, live)
    else:
        yield from _arrays(items, new_finder())


def split_videos(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The images and scenes, and the videos."""
    images: list[str] = []
    videos: list[str] = []
    for name in names:
        (videos if is_video(name, IMAGE_SUFFIXES) else images).append(name)
    return images, videos


def _arrays(arrays: Iterable[np.ndarray], finder: Finder) -> Results:
    """Nothing is read ahead, because a camera's library may fill one buffer again and again."""
    for index, pixels in enumerate(arrays):
        frame = VideoFrame(ArrayRaster(np.asarray(pixels)), "arrays", index, decoded_at=time.monotonic())
        yield frame, finder.follow(frame, finder.detect(frame))


def _named(names: Iterable[str], new_finder: Callable[[], Finder], stills: Stills, live: bool) -> Results:
    """Failures are raised after the rest or, if a source has no end to wait for, at once."""
    failures: list[HullspotError] = []
    images, video_names = split_videos(list_sources(names, failures.append, videos=True))
    videos = describe(video_names, live)
    endless = any(video.endless for video in videos)

    def fail(error: HullspotError) -> None:
        if endless:
            raise error
        failures.append(error)

    if endless and failures:
        raise failures[0]
    yield from stills(images, fail)
    if videos:
        from hullspot.runtime.video.feeds import Feeds

        with Feeds(videos, new_finder, fail) as feeds:
            yield from (result for _, result in feeds if result)
    if failures:
        raise HullspotError("\n".join(map(str, failures)))

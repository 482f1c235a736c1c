"""Sources decoded in threads of their own, and handed to one reader."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from threading import Condition, Event, Thread

import av

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.runtime.sources.folders import OnError
from hullspot.runtime.video.clock import Clock
from hullspot.runtime.video.decoding import Decoder, open_decoder, reason
from hullspot.runtime.video.finding import Finder
from hullspot.runtime.video.frames import PictureRaster, VideoFrame
from hullspot.runtime.video.retrying import BackOff
from hullspot.runtime.video.sources import Kind, Source

FIRST_FRAME_S = 10.0  # A run in which no source has answered by then ends.
_READ_AHEAD = 3  # frames of a file, which are searched side by side
_CLOSING_S = 0.5  # A thread that waits on a silent peer ends by itself, at its time-out.
_REFUSALS = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError, av.error.ProtocolNotFoundError)
_LISTENERS = ("udp", "rtp")  # They wait for a sender, however late it starts.


@dataclass(eq=False)
class Feed:
    """A source, and how it has gone so far."""

    source: Source
    finder: Finder
    decoded: int = 0
    dropped: int = 0
    damaged: int = 0
    reconnections: int = 0
    length_s: float | None = None
    down: bool = False  # waits to connect again
    clock: Clock = field(default_factory=Clock)


Waiting = tuple[VideoFrame, Callable[[], Detections]]
Lane = deque[tuple[Feed, Waiting | Exception | None]]


class Feeds:
    """Iterate for each feed's frames with their finds, and then None when it has ended.

    Each endless source has a lane to itself, and the files follow each other in one. The lanes take turns. A live
    lane holds only the newest frame, which is searched when it is taken. Any other is searched ahead, and makes
    its decoder wait.
    """

    def __init__(self, sources: Sequence[Source], new_finder: Callable[[], Finder], on_error: OnError) -> None:
        self.all = [Feed(source, new_finder()) for source in sources]
        self._on_error = on_error
        self._changed, self._stop = Condition(), Event()
        self._lanes: deque[Lane] = deque()
        self._searchers = ThreadPoolExecutor(_READ_AHEAD, "hullspot-detect")
        self._threads: list[Thread] = []
        self._started_at = 0.0

    def __enter__(self) -> "Feeds":
        self._started_at = time.monotonic()
        files = [feed for feed in self.all if not feed.source.endless]
        for feeds in (files, *([feed] for feed in self.all if feed.source.endless)):
            lane: Lane = deque()
            self._lanes.append(lane)
            self._threads.append(Thread(target=self._run, args=(feeds, lane), name="hullspot-decode", daemon=True))
            self._threads[-1].start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        with self._changed:
            for lane in self._lanes:
                lane.clear()
            self._changed.notify_all()
        self._searchers.shutdown(cancel_futures=True)
        deadline = time.monotonic() + _CLOSING_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def __iter__(self) -> Iterator[tuple[Feed, tuple[VideoFrame, Detections] | None]]:
        running = len(self.all)
        while running:
            with self._changed:
                self._changed.wait_for(lambda: any(self._lanes))
                while not self._lanes[0]:
                    self._lanes.rotate(-1)
                feed, item = self._lanes[0].popleft()
                self._lanes.rotate(-1)
                self._changed.notify_all()
            if isinstance(item, HullspotError):
                self._on_error(item)
            elif isinstance(item, Exception):
                raise item
            elif item is None:
                running -= 1
                yield feed, None
                feed.finder.forget()
            else:
                frame, finds = item
                yield feed, (frame, feed.finder.follow(frame, finds()))

    def _run(self, feeds: list[Feed], lane: Lane) -> None:
        for feed in feeds:
            if self._stop.is_set():
                return
            ending: list[Exception | None] = [None]
            try:
                self._follow(feed, lane)
            except Exception as error:  # The reader reports it, or raises it.
                ending.insert(0, error)
            with self._changed:
                lane.extend((feed, item) for item in ending)
                self._changed.notify_all()

    def _follow(self, feed: Feed, lane: Lane) -> None:
        """Decode a source to its end, and a live one again whenever it is lost."""
        source, back_off = feed.source, BackOff()
        lasts = source.live and source.kind is not Kind.PIPE
        while True:
            decoded, cause, refused = feed.decoded, "", False
            try:
                with open_decoder(source) as decoder:
                    lasts = lasts and decoder.live
                    self._pump(feed, decoder, lane)
            except av.FFmpegError as error:
                cause, refused = reason(error), isinstance(error, _REFUSALS)
            if self._stop.is_set() or (feed.decoded and not lasts and not cause):
                return
            if not lasts or (not feed.decoded and (refused or self._hopeless(source))):
                after = f" after frame {feed.decoded}" if feed.decoded else ""
                raise HullspotError(f"cannot read {source.name}{after}: {cause or 'no frame could be decoded'}.")
            if feed.decoded > decoded:
                back_off = BackOff()
            if not feed.down:
                note(f"warning: no video from {source.name} ({cause or 'it ended'}). Trying again.")
            feed.down = True
            if self._stop.wait(back_off.next_s()):
                return

    def _hopeless(self, source: Source) -> bool:
        """While any source works, one that is down may be a camera that starts late. Otherwise it is a mistake."""
        late = time.monotonic() - self._started_at > FIRST_FRAME_S
        others = any(feed.decoded for feed in self.all if feed.source.endless)
        return late and not others and source.scheme not in _LISTENERS

    def _pump(self, feed: Feed, decoder: Decoder, lane: Lane) -> None:
        feed.length_s, damaged, turns = decoder.length_s, feed.damaged, 0
        feed.clock.restart(decoder.start_s)
        try:
            for picture in decoder.pictures(self._stop):
                if feed.down:
                    feed.down, feed.reconnections = False, feed.reconnections + bool(feed.decoded)
                    note(f"{feed.source.name} gives video{' again' * bool(feed.decoded)}.")
                feed.damaged = damaged + decoder.damaged
                turns = round(picture.rotation / 90) % 4 or turns
                self._put(feed, _frame(feed, decoder, picture, turns), decoder.live, lane)
        finally:
            feed.damaged = damaged + decoder.damaged

    def _put(self, feed: Feed, frame: VideoFrame, live: bool, lane: Lane) -> None:
        feed.decoded += 1
        with self._changed:
            if live and lane:
                lane.clear()
                feed.dropped += 1
            self._changed.wait_for(lambda: len(lane) < _READ_AHEAD or self._stop.is_set())
            if self._stop.is_set():
                return
            frame = replace(frame, dropped=feed.dropped, reconnections=feed.reconnections)
            search = partial(feed.finder.detect, frame)
            lane.append((feed, (frame, search if live else self._searchers.submit(search).result)))
            self._changed.notify_all()


def _frame(feed: Feed, decoder: Decoder, picture: av.VideoFrame, quarter_turns: int) -> VideoFrame:
    now, raster = time.monotonic(), PictureRaster(picture, quarter_turns)
    duration_s = float(picture.duration * picture.time_base) if picture.duration else decoder.step_s
    time_s = feed.clock.place(picture.time, decoder.step_s, now if decoder.live else None)
    arrival = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    time_utc = arrival if decoder.live else None
    return VideoFrame(raster, feed.source.name, feed.decoded, time_s, time_utc, duration_s=duration_s, decoded_at=now)

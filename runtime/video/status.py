"""What a run says of its videos, while it goes on and when it ends."""

import time
from collections import deque
from datetime import timedelta

from hullspot.core.wording import listed, many
from hullspot.runtime.video.feeds import Feed
from hullspot.runtime.video.frames import VideoFrame

_RECENT = 60  # frames, over which the rate and the lag are taken


class Status:
    """One source's progress. Another thread may read it."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=_RECENT)  # finished at, lag, place
        self._first_at = self._lags_s = 0.0
        self.frames = 0

    def finished(self, frame: VideoFrame) -> None:
        now = time.monotonic()
        self._first_at = self._first_at or frame.decoded_at
        self._recent.append((now, now - frame.decoded_at, frame.time_s or 0.0))
        self._lags_s += now - frame.decoded_at
        self.frames += 1

    def line(self) -> str:
        feed, recent = self._feed, self._recent.copy()
        if feed.down or len(recent) < 2:
            parts = ["reconnecting" if feed.down and feed.decoded else "waiting for video"]
        else:
            times, lags_s, places_s = zip(*recent, strict=True)
            span_s = time.monotonic() - times[0]
            parts = [f"{(len(recent) - 1) / span_s:.1f} FPS"]
            if feed.source.live:
                parts.append(f"lag {1000 * sum(lags_s) / len(lags_s):.0f} ms")
            if feed.length_s and places_s[-1] > places_s[0]:
                left_s = max(0, feed.length_s - places_s[-1]) * span_s / (places_s[-1] - places_s[0])
                parts.append(f"{min(1, places_s[-1] / feed.length_s):.0%}, {timedelta(seconds=round(left_s))} left")
        return f"{feed.source.name}: {', '.join([*parts, *self._losses()])}"

    def summary(self, tracked: bool) -> str:
        finds = listed(self._feed.finder.counts())
        parts = [f"{self.frames / max(self._recent[-1][0] - self._first_at, 1e-6):.1f} FPS"]
        if self._feed.source.live:
            parts.append(f"lag {1000 * self._lags_s / self.frames:.0f} ms")
        return (
            f"{'Tracked' if tracked else 'Found'} {finds} in {many(self.frames, 'frame')} of {self._feed.source.name} "
            f"({', '.join([*parts, *self._losses()])})."
        )

    def _losses(self) -> list[str]:
        feed = self._feed
        live = [f"{feed.dropped} dropped", many(feed.reconnections, "reconnection")] if feed.source.live else []
        return live + [f"{feed.damaged} damaged"] * (feed.damaged > 0)

"""Tracks as MOTChallenge text."""

from collections.abc import Iterator
from contextlib import contextmanager

from hullspot.core.appending import growing_file
from hullspot.core.detections import Detections
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.series import next_file
from hullspot.runtime.outputs.text import TextSink
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.video.sources import require_one_video


@contextmanager
def open_mot(output: Output) -> Iterator[Writer]:
    """Frames and ids start anew in each run, so a run never adds to an earlier one's file."""
    require_one_video(output.target, output.sources)
    with next_file(output.path, replace=not output.append) as path, growing_file(path) as sink:
        yield _MotWriter(sink)


class _MotWriter:
    """frame, id, left, top, width, height, score, -1, -1, -1. Frames and pixels count from 1."""

    def __init__(self, sink: TextSink) -> None:
        self._sink = sink

    def write(self, frame: Frame, found: Detections) -> None:
        rows = zip(found.tracks, found.xyxy.tolist(), found.scores.tolist(), strict=True)
        lines = (
            f"{frame.index + 1},{track or -1},{x1 + 1:.2f},{y1 + 1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},{score:.5f}"
            for track, (x1, y1, x2, y2), score in rows
        )
        self._sink.write("".join(f"{line},-1,-1,-1\n" for line in lines))

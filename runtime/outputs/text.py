"""Finds as text: JSON Lines and CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import TextIO

from hullspot.core.detections import Detections
from hullspot.core.errors import file_errors
from hullspot.runtime.sources.frame import Frame

_CSV_COLUMNS = (
    *("source", "frame", "time_s", "time_utc", "class", "score", "x1", "y1", "x2", "y2"),
    *(f"corner{number}_{axis}" for number in range(1, 5) for axis in "xy"),
    "track",
)


class TextSink:
    """A file or stream that is flushed after each frame, and whose errors name it."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name

    def write(self, text: str) -> None:
        with file_errors("write", self._name):
            self._file.write(text)
            self._file.flush()


class JsonLinesWriter:
    """One line for each frame, with or without finds."""

    def __init__(self, sink: TextSink) -> None:
        self._sink = sink

    def write(self, frame: Frame, found: Detections) -> None:
        detections = [
            {"class": name, "score": score, "box": box, "polygon": polygon, "track": None}
            for name, score, box, polygon in _rounded(found)
        ]
        when = {"frame": frame.index, "time_s": frame.time_s, "time_utc": frame.time_utc}
        self._sink.write(json.dumps({"source": frame.source, **when, "detections": detections}) + "\n")


class CsvWriter:
    """One row for each find."""

    def __init__(self, sink: TextSink) -> None:
        self._sink = sink
        self._write_rows([_CSV_COLUMNS])

    def write(self, frame: Frame, found: Detections) -> None:
        where = (_as_text(frame.source), frame.index, frame.time_s, frame.time_utc)
        self._write_rows(
            (*where, _as_text(name), score, *box, *(value for corner in polygon for value in corner), None)
            for name, score, box, polygon in _rounded(found)
        )

    def _write_rows(self, rows: Iterable[Iterable[object]]) -> None:
        csv.writer(text := io.StringIO()).writerows(rows)
        self._sink.write(text.getvalue())


def _rounded(found: Detections) -> Iterator[tuple[str, float, list[float], list[list[float]]]]:
    numbers = (found.scores.astype(float).round(5), found.xyxy.round(2), found.corners.round(2))
    scores, boxes, polygons = (values.tolist() for values in numbers)
    return zip(found.names, scores, boxes, polygons, strict=True)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell

"""Finds as text: JSON Lines and CSV."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Protocol, TextIO

from hullspot.core.appending import growing_file
from hullspot.core.detections import Detections
from hullspot.core.errors import file_errors
from hullspot.core.files import whole_file
from hullspot.core.progress import note
from hullspot.runtime.geo.placing import PLACE_FIELDS, place_finds
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.rounding import rounded
from hullspot.runtime.sources.frame import Frame

_CSV_COLUMNS = (
    *("source", "frame", "time_s", "time_utc", "class", "score", "x1", "y1", "x2", "y2"),
    *(f"corner{number}_{axis}" for number in range(1, 5) for axis in "xy"),
    "track",
    *PLACE_FIELDS,
)


class TextSink(Protocol):
    def write(self, text: str) -> None:
        """Write all the lines of one frame."""


@contextmanager
def open_text(output: Output, start: str = "", header: str = "") -> Iterator[TextSink]:
    """A UTF-8 file under a `header`: appended to, or put in place at the end. Its first line begins with `start`."""
    if output.append:
        with growing_file(output.path, start, header) as growing:
            yield growing
        return
    with whole_file(output.path) as draft:
        file = draft.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        try:
            sink = _Stream(file, output.target)
            sink.write(header)
            yield sink
        except KeyboardInterrupt:
            note(f"Interrupted: {output.target} was not written.")
            raise
        finally:
            with file_errors("write", output.target):
                file.close()


@contextmanager
def open_stdout(output: Output) -> Iterator[Writer]:
    yield _JsonLinesWriter(_Stream(sys.stdout, "stdout"))


@contextmanager
def open_json_lines(output: Output) -> Iterator[Writer]:
    with open_text(output, start='{"source": ') as sink:
        yield _JsonLinesWriter(sink)


@contextmanager
def open_csv(output: Output) -> Iterator[Writer]:
    # With the byte order mark, Excel reads names in any script.
    with open_text(output, header="\N{BYTE ORDER MARK}" + _as_csv([_CSV_COLUMNS])) as sink:
        yield _CsvWriter(sink)


class _Stream:
    """A file or stream that is flushed after each frame, and whose errors name it."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name

    def write(self, text: str) -> None:
        with file_errors("write", self._name):
            self._file.write(text)
            self._file.flush()


class _JsonLinesWriter:
    """One line for each frame, with or without finds."""

    def __init__(self, sink: TextSink) -> None:
        self._sink = sink

    def write(self, frame: Frame, found: Detections) -> None:
        detections = [
            {"class": found.classes[class_id], "score": score, "box": box, "polygon": polygon, "track": track}
            for class_id, score, box, polygon, track in rounded(found)
        ]
        when = {"frame": frame.index, "time_s": frame.time_s, "time_utc": frame.time_utc}
        self._sink.write(json.dumps({"source": frame.source, **when, "detections": detections}) + "\n")


class _CsvWriter:
    """One row for each find."""

    def __init__(self, sink: TextSink) -> None:
        self._sink = sink

    def write(self, frame: Frame, found: Detections) -> None:
        where = (_as_text(frame.source), frame.index, frame.time_s, frame.time_utc)
        placed = place_finds(frame, found)
        places = placed.fields.tolist() if placed else [[None] * len(PLACE_FIELDS)] * len(found)
        names = [_as_text(name) for name in found.classes]
        rows = (
            (*where, names[class_id], score, *box, *chain(*polygon), track, *place)
            for (class_id, score, box, polygon, track), place in zip(rounded(found), places, strict=True)
        )
        self._sink.write(_as_csv(rows))


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell

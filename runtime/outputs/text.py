"""Finds as text: JSON Lines and CSV."""

import csv
import json
from collections.abc import Iterator
from typing import TextIO

from hullspot.core.detections import Detections
from hullspot.runtime.sources.frame import Frame

_CSV_COLUMNS = (
    *("source", "frame", "time_s", "time_utc", "class", "score", "x1", "y1", "x2", "y2"),
    *(f"corner{number}_{axis}" for number in range(1, 5) for axis in "xy"),
    "track",
)


class JsonLinesWriter:
    """One line for each frame, with or without finds."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, frame: Frame, found: Detections) -> None:
        detections = [
            {"class": name, "score": score, "box": box, "polygon": polygon, "track": None}
            for name, score, box, polygon in _rounded(found)
        ]
        when = {"frame": frame.index, "time_s": frame.time_s, "time_utc": frame.time_utc}
        self._file.write(json.dumps({"source": frame.source, **when, "detections": detections}) + "\n")
        self._file.flush()


class CsvWriter:
    """One row for each find."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._rows = file, csv.writer(file)
        self._rows.writerow(_CSV_COLUMNS)

    def write(self, frame: Frame, found: Detections) -> None:
        where = (_as_text(frame.source), frame.index, frame.time_s, frame.time_utc)
        self._rows.writerows(
            (*where, _as_text(name), score, *box, *(value for corner in polygon for value in corner), None)
            for name, score, box, polygon in _rounded(found)
        )
        self._file.flush()


def _rounded(found: Detections) -> Iterator[tuple[str, float, list[float], list[list[float]]]]:
    numbers = (found.scores.astype(float).round(5), found.xyxy.round(2), found.corners.round(2))
    scores, boxes, polygons = (values.tolist() for values in numbers)
    return zip(found.names, scores, boxes, polygons, strict=True)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell

"""GeoJSON as RFC 7946 has it: one document, or one feature on each line."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from hullspot.core.detections import Detections
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.features import FIELDS, features
from hullspot.runtime.outputs.text import TextSink, open_text
from hullspot.runtime.sources.frame import Frame


@contextmanager
def open_collection(output: Output) -> Iterator[Writer]:
    with open_text(output, header='{"type": "FeatureCollection", "features": [') as sink:
        yield _CollectionWriter(sink)
        sink.write("\n]}\n")


@contextmanager
def open_sequence(output: Output) -> Iterator[Writer]:
    with open_text(output, start='{"type": "Feature", ') as sink:
        yield _SequenceWriter(sink)


class _CollectionWriter:
    def __init__(self, sink: TextSink) -> None:
        self._sink, self._separator = sink, "\n"

    def write(self, frame: Frame, found: Detections) -> None:
        if lines := _lines(frame, found):
            self._sink.write(self._separator + ",\n".join(lines))
            self._separator = ",\n"


class _SequenceWriter:
    def __init__(self, sink: TextSink) -> None:
        self._sink = sink

    def write(self, frame: Frame, found: Detections) -> None:
        self._sink.write("".join(f"{line}\n" for line in _lines(frame, found)))


def _lines(frame: Frame, found: Detections) -> list[str]:
    lines = []
    for rings, values in features(frame, found):
        kind, coordinates = ("Polygon", rings) if len(rings) == 1 else ("MultiPolygon", [[ring] for ring in rings])
        geometry, properties = {"type": kind, "coordinates": coordinates}, dict(zip(FIELDS, values, strict=True))
        lines.append(json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}))
    return lines

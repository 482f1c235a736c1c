"""A contact sheet: crops of the finds, by class and score, in one HTML page."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from html import escape

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.files import write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.drawing import as_taught
from hullspot.runtime.outputs.pages import Gallery, crop_figure, page, short_name
from hullspot.runtime.sources.frame import Frame

_MOST_IN_BAND = 48  # for each class and each tenth of the score, so that the weak finds are seen too


@contextmanager
def open_contact_sheet(output: Output) -> Iterator[Writer]:
    yield (sheet := _ContactSheet(output.info))
    write_whole(output.path, page("Finds", sheet.html()))


class _ContactSheet:
    def __init__(self, info: ModelInfo) -> None:
        self._info, self._frames = info, 0
        self._bands: list[dict[int, Gallery]] = [defaultdict(partial(Gallery, _MOST_IN_BAND)) for _ in info.classes]

    def write(self, frame: Frame, found: Detections) -> None:
        self._frames += 1
        finds = zip(found.class_ids.tolist(), found.scores.tolist(), as_taught(found, self._info), strict=True)
        for class_id, score, corners in finds:
            self._bands[class_id][min(int(10 * score), 9)].offer(score, partial(_figure, frame, corners, score))

    def html(self) -> str:
        counts = [sum(band.offered for band in bands.values()) for bands in self._bands]
        parts = [f"<p>Finds: {sum(counts):,}. Images or frames: {self._frames:,}.</p>"]
        for name, count, bands in zip(self._info.names, counts, self._bands, strict=True):
            parts.append(f"<h2><bdi>{escape(name)}</bdi> <small>{count:,}</small></h2>")
            for tenth, band in sorted(bands.items(), reverse=True):
                heading = f"Score {tenth / 10:.1f} to {(tenth + 1) / 10:.1f}"
                parts.append(f"<h3>{heading} <small>{band.tally}</small></h3>{band.html()}")
        return "\n".join(parts)


def _figure(frame: Frame, corners: np.ndarray, score: float) -> str:
    when = [] if frame.time_s is None else [f"frame {frame.index}, {frame.time_s:.2f} s"]
    return crop_figure(frame.raster, [("find", corners)], f"{score:.3f}", short_name(frame.source), *when)

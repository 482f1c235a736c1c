"""The parts of a self-contained HTML page of crops. All text that is given is escaped."""

import base64
import heapq
from collections.abc import Callable, Sequence
from html import escape

import numpy as np
import simplejpeg

from hullspot.core.geometry import bounds, sizes_of_xyxy
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Window

_CROP_PX = 168
_CONTEXT, _LEAST_PX = 1.7, 56  # the side of a crop: in lengths of its box, and in source pixels
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --faint: #8884; --dim: light-dark(#555, #aaa); --line: light-dark(#1765c1, #6db1ff) }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2rem auto; padding: 0 1rem }
h1, h2, h3, p, th, figcaption { overflow-wrap: anywhere }
h2 { margin-top: 2rem; border-bottom: 1px solid var(--faint) }
p, figcaption, small { color: var(--dim); font-weight: normal }
.row { display: flex; flex-wrap: wrap; gap: 14px }
.wide { overflow-x: auto }
figure { margin: 0; width: min-content }
figcaption { font-size: 12px }
figcaption b { color: CanvasText }
svg { display: block }
.crop { background: #222 }
polygon { fill: none; stroke-width: 1.5 }
.find { stroke: #ff40d0 }
.label { stroke: #ffe600; stroke-dasharray: 5 3 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 12px; border: 1px solid var(--faint); text-align: right; min-width: 4em }
th:first-child { text-align: left }
"""


def page(title: str, body: str, style: str = "") -> bytes:
    """`body` is HTML. The page runs no script, and fetches nothing."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{_STYLE}{style}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}</body></html>\n"
    ).encode(errors="backslashreplace")


def crop_figure(raster: Raster, shapes: Sequence[tuple[str, np.ndarray]], heading: str, *lines: str) -> str:
    """The pixels round the first shape. Each is a kind, "find" or "label", and its corners."""
    xyxy, size = bounds(shapes[0][1]), np.array(raster.extent.xyxy[2:])
    centre, side = (xyxy[:2] + xyxy[2:]) / 2, round(max(_CONTEXT * sizes_of_xyxy(xyxy).max(), _LEAST_PX))
    start = np.clip(np.round(centre - side / 2), 0, np.maximum(size - side, 0)).astype(int)
    window, zoom = Window(*start.tolist(), *np.minimum(start + side, size).tolist()), _CROP_PX / side
    width, height = window.scaled_size(zoom)
    jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(raster.read(window, width, height)), 82)
    polygons = "".join(
        f'<polygon class="{kind}" points="{svg_points((corners - start) * zoom)}"/>' for kind, corners in shapes
    )
    caption = "<br>".join([f"<b>{escape(heading)}</b>", *map(escape, lines), f"at {centre[0]:.0f}, {centre[1]:.0f}"])
    return (
        f'<figure><svg class="crop" role="img" width="{_CROP_PX}" height="{_CROP_PX}">'
        f'<image width="{width}" height="{height}" href="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"/>'
        f"{polygons}</svg><figcaption>{caption}</figcaption></figure>\n"
    )


def svg_points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())


def short_name(source: str) -> str:
    """The last two parts of a path, which is enough to find it, and tells little of the machine."""
    return "/".join(source.replace("\\", "/").split("/")[-2:])


class Gallery:
    """The figures of the highest rank. Only those that get in are drawn, so time and memory stay bounded."""

    def __init__(self, most: int) -> None:
        self._most, self._heap, self.offered = most, list[tuple[float, int, str]](), 0

    def offer(self, rank: float, draw: Callable[[], str]) -> None:
        self.offered += 1
        if len(self._heap) < self._most:
            heapq.heappush(self._heap, (rank, -self.offered, draw()))
        elif rank > self._heap[0][0]:
            heapq.heapreplace(self._heap, (rank, -self.offered, draw()))

    @property
    def tally(self) -> str:
        return f"{len(self._heap)} of {self.offered:,} shown" if self.offered > self._most else f"{self.offered}"

    def html(self) -> str:
        return f'<div class="row">{"".join(figure for _, _, figure in sorted(self._heap, reverse=True))}</div>\n'

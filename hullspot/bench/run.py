"""Timing a model, one image at a time."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from hullspot.bench.hardware import hardware, peak_memory_mb
from hullspot.bench.stopwatch import Stopwatch
from hullspot.core.errors import HullspotError
from hullspot.core.tables import table
from hullspot.core.urls import without_secrets
from hullspot.demo.harbour import Harbour
from hullspot.kernels.driver import find_gpu
from hullspot.runtime.backends.choice import ENGINE_BACKEND
from hullspot.runtime.backends.openvino_cpu import ALONE_AFTER, SETTLED_AFTER
from hullspot.runtime.detector import Detector, naming
from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.frame import ArrayRaster, Raster, read_all
from hullspot.runtime.video.anything import split_videos

PUBLISHED = (
    "The context paper reports 0.11 s an image on an RTX 3090, and the relation paper 27.8 FPS on a GTX 1080 Ti."
)
_WARM_UP = ALONE_AFTER + SETTLED_AFTER + 4, 10.0  # runs, and seconds at most
_TIMED = 500, 10.0
_VIDEO_FRAMES = 30
_PERCENTILES = (50, 95, 99)
Readers = list[Callable[[], Raster]]


@dataclass(frozen=True)
class Timings:
    hardware: str
    backend: str
    source: str
    runs: int
    finds: float  # in the mean image
    stages_ms: dict[str, dict[str, float]]
    fps: float
    peak_memory_mb: float | None

    def as_dict(self) -> dict[str, object]:
        return {**asdict(self), "published": PUBLISHED}

    def __str__(self) -> str:
        rows = [(stage, *(f"{ms:.2f}" for ms in each.values())) for stage, each in self.stages_ms.items()]
        memory = f" Peak memory: {self.peak_memory_mb:.0f} MB." if self.peak_memory_mb else ""
        return (
            f"{self.hardware}; {self.backend}\n{self.source}: {self.runs} runs, {self.finds:.1f} finds in each\n\n"
            f"{table([('stage (ms)', *(f'p{rank}' for rank in _PERCENTILES)), *rows])}\n\n"
            f"{self.fps:.1f} FPS, one image at a time.{memory}\n{PUBLISHED}"
        )


def bench(detector: Detector, source: str | None) -> Timings:
    watch, (name, readers) = Stopwatch(), _readers(detector, source)
    pipeline = detector.pipeline.through(watch.watching)

    def runs(most: int, most_s: float) -> Iterator[tuple[dict[str, float], int]]:
        began = time.monotonic()
        for read in itertools.islice(itertools.cycle(readers), most):
            watch.seconds.clear()
            with naming(name):
                found = watch.time("whole", partial(pipeline, watch.time("reading", read)))
            seconds = dict(watch.seconds)
            search = seconds.pop("whole")
            rest = search - seconds.get("network", 0) - seconds.get("second graph", 0)
            yield seconds | {"tiles and boxes": rest, "whole": search + seconds["reading"]}, len(found)
            if time.monotonic() - began > most_s:
                return

    list(runs(*_WARM_UP))
    laps, counts = zip(*runs(*_TIMED), strict=True)
    stages = ["reading", "network", *["second graph"] * detector.info.precise, "tiles and boxes", "whole"]
    each = {stage: np.percentile([1000 * lap.get(stage, 0) for lap in laps], _PERCENTILES) for stage in stages}
    stages_ms = {
        stage: {f"p{p}": round(float(ms), 3) for p, ms in zip(_PERCENTILES, each[stage], strict=True)}
        for stage in stages
    }
    machine = f"{hardware()}; {find_gpu()}" if detector.backend == ENGINE_BACKEND else hardware()
    fps = len(laps) / sum(lap["whole"] for lap in laps)
    return Timings(machine, detector.backend, name, len(laps), float(np.mean(counts)), stages_ms, fps, peak_memory_mb())


def _readers(detector: Detector, source: str | None) -> tuple[str, Readers]:
    """What is timed, and a way to read each image. The frames of a video are decoded beforehand."""
    if source is None:
        return "a rendered 640 x 640 frame", [partial(ArrayRaster, Harbour(0).pixels)]
    images, videos = split_videos(list_sources([source], videos=True))
    if images:
        return without_secrets(source), [partial(lambda name: detector.open(name).raster, name) for name in images]
    with closing(detector.stream(videos[0], track=False)) as results:
        frames = [(frame.source, read_all(frame.raster)) for frame, _ in itertools.islice(results, _VIDEO_FRAMES)]
    if not frames:
        raise HullspotError("the video gave no frame to time.")
    return f"{len(frames)} decoded frames of {frames[0][0]}", [partial(ArrayRaster, pixels) for _, pixels in frames]

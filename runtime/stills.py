"""Many images through one pipeline, in order. Two small ones are searched while the next is decoded."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.runtime.sources.folders import OnError
from hullspot.runtime.sources.frame import ArrayRaster, Frame

_SMALL_PX = 20_000_000  # Larger pictures and scenes go one at a time, for their memory and their progress bar.


def search_stills(
    images: Iterable[str],
    read: Callable[[str], Frame],
    search: Callable[[Frame], Detections],
    on_error: OnError,
    at_once: int,
) -> Iterator[tuple[Frame, Detections]]:
    waiting: deque[tuple[Frame, Future[Detections]]] = deque()

    def result(frame: Frame, found: Callable[[], Detections]) -> list[tuple[Frame, Detections]]:
        try:
            return [(frame, found())]
        except HullspotError as error:
            on_error(error)
            return []

    def finished(left: int) -> Iterator[tuple[Frame, Detections]]:
        while len(waiting) > left:
            frame, future = waiting.popleft()
            yield from result(frame, future.result)

    with ThreadPoolExecutor(at_once, "hullspot-detect") as pool:
        for image in images:
            try:
                frame = read(image)
            except HullspotError as error:
                yield from finished(0)
                on_error(error)
                continue
            extent = frame.raster.extent
            if at_once > 1 and isinstance(frame.raster, ArrayRaster) and extent.width * extent.height <= _SMALL_PX:
                waiting.append((frame, pool.submit(search, frame)))
                yield from finished(at_once)
            else:
                yield from finished(0)
                yield from result(frame, partial(search, frame))
        yield from finished(0)

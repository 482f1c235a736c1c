"""Detection and tracking, frame after frame."""

from collections import Counter
from collections.abc import Callable

from hullspot.core.detections import Detections
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.sources.frame import Frame, Raster
from hullspot.runtime.tracking.camera import Camera
from hullspot.runtime.tracking.tracker import Tracker

Detect = Callable[[Raster], Detections]


class Finder:
    """Serves one video. Any number of them may share a detector."""

    def __init__(self, detect: Detect, info: ModelInfo, track: bool) -> None:
        self._detect = detect
        self._camera, self._tracker = Camera(), Tracker(info) if track else None
        self._finds: Counter[str] = Counter()
        self.frames = 0

    def __call__(self, frame: Frame) -> Detections:
        found = self._detect(frame.raster)
        self.frames += 1
        if self._tracker is None:
            self._finds.update(found.names)
            return found
        motion = self._camera.move(frame.raster, measure=len(self._tracker) > 0)
        return self._tracker.update(found, frame.index, motion)

    def counts(self) -> Counter[str]:
        """Each class's tracks or, without tracking, its finds."""
        return self._finds if self._tracker is None else self._tracker.counts()

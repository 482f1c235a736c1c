"""Detection and tracking, frame after frame."""

from collections import Counter

from hullspot.core.detections import Detections
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.pipeline import Pipeline
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.tracking.camera import Camera
from hullspot.runtime.tracking.tracker import WEAK_SHARE, Tracker


class Finder:
    """Serves one video. Any number of them may share a detector."""

    def __init__(self, pipeline: Pipeline, info: ModelInfo, track: bool) -> None:
        self._pipeline = pipeline
        self._camera, self._tracker = Camera(), Tracker(info, pipeline.thresholds) if track else None
        self._finds: Counter[str] = Counter()

    def detect(self, frame: Frame) -> Detections:
        """Threads may call it for several frames at once."""
        return self._pipeline(frame.raster, 1.0 if self._tracker is None else WEAK_SHARE)

    def follow(self, frame: Frame, found: Detections) -> Detections:
        """What to report of the finds that `detect` gave. The frames must come in order."""
        if self._tracker is None:
            self._finds.update(found.names)
            return found
        extent, motion = frame.raster.extent, self._camera.move(frame.raster, measure=len(self._tracker) > 0)
        return self._tracker.update(found, frame.index, motion, (extent.width, extent.height))

    def forget(self) -> None:
        """Let go of the last frame, when the video has ended."""
        self._camera = Camera()

    def counts(self) -> Counter[str]:
        """Each class's tracks or, without tracking, its finds."""
        return self._finds if self._tracker is None else self._tracker.counts()

"""A detector run over many files, in which one bad file costs only itself."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note, with_progress
from hullspot.runtime.detector import Detector
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.images import open_images


@dataclass
class Summary:
    images: int = 0
    failures: int = 0
    finds: Counter[str] = field(default_factory=Counter)

    def fail(self, error: HullspotError) -> None:
        note(f"error: {error}")
        self.failures += 1

    def __str__(self) -> str:
        finds = ", ".join(f"{count} {name}" for name, count in self.finds.most_common()) or "nothing"
        failures = f" {self.failures} failed." if self.failures else ""
        return f"Found {finds} in {self.images} image{'s' * (self.images != 1)}.{failures}"


class NothingReadError(HullspotError):
    """Every input failed. Each has been reported, and earlier outputs are as they were."""


def detect_files(detector: Detector, model: Path, sources: Sequence[str | Path], targets: Sequence[str]) -> Summary:
    summary = Summary()
    images = list_sources(map(os.fspath, sources), summary.fail)
    if not images:
        raise NothingReadError
    with open_writers(targets, images, model, detector.info, summary.fail) as writers:
        for frame in open_images(with_progress(images, "detecting"), summary.fail):
            found = detector(frame.raster)
            for writer in writers:
                writer.write(frame, found)
            summary.images += 1
            summary.finds.update(found.names)
        if not summary.images:
            raise NothingReadError
    return summary

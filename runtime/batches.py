"""A detector run over many files, in which one bad file costs only itself."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.progress import note, with_progress
from hullspot.core.wording import listed, many
from hullspot.runtime.detector import Detector
from hullspot.runtime.outputs.contract import Writer
from hullspot.runtime.outputs.targets import needs_ground, open_writers
from hullspot.runtime.sources.folders import list_sources
from hullspot.runtime.sources.images import survey_image


@dataclass
class Summary:
    images: int = 0
    failures: int = 0
    finds: Counter[str] = field(default_factory=Counter)
    earlier: int = 0  # images that an earlier run wrote

    def add(self, found: Detections) -> None:
        self.images += 1
        self.finds.update(found.names)

    def fail(self, error: HullspotError) -> None:
        note(f"error: {error}")
        self.failures += 1

    def __str__(self) -> str:
        earlier = f" {self.earlier} done before." if self.earlier else ""
        failures = f" {self.failures} failed." if self.failures else ""
        return f"Found {listed(self.finds)} in {many(self.images, 'image')}.{earlier}{failures}"


class NothingReadError(HullspotError):
    """Every input failed. Each has been reported, and earlier outputs are as they were."""


def detect_files(detector: Detector, sources: Sequence[str | Path], targets: Sequence[str]) -> Summary:
    summary = Summary()
    run_batch(detector, list_sources(map(str, sources), summary.fail), targets, summary)
    return summary


def run_batch(detector: Detector, images: Sequence[str], targets: Sequence[str], summary: Summary) -> None:
    if not images:
        raise NothingReadError
    check_grounds(detector, images, targets)
    with open_writers(targets, images, detector.model, detector.info, summary.fail) as writers:
        detect_stills(detector, images, writers, summary)
        if not summary.images:
            raise NothingReadError


def detect_stills(detector: Detector, images: Sequence[str], writers: Sequence[Writer], summary: Summary) -> None:
    alone = len(images) == 1
    for frame, found in detector.stills(images if alone else with_progress(images, "detecting"), summary.fail, alone):
        for writer in writers:
            writer.write(frame, found)
        summary.add(found)


def check_grounds(detector: Detector, images: Iterable[str], targets: Sequence[str]) -> None:
    """Stop before the run if a map or an area is asked for, and an image has no place on Earth."""
    if not (needs_ground(targets) or detector.area_files):
        return
    for image in with_progress(images, "checking"):
        try:
            _, ground = survey_image(image)
        except HullspotError:  # The run names it, and goes on.
            continue
        if not ground:
            raise HullspotError(
                f"{image} has no georeferencing, which GeoJSON, GeoPackage, --within and --exclude need. "
                "Leave it out or, for finds in pixels, write .jsonl or .csv."
            )

"""A run that may be cut off and go on, has no end, or uses a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.progress import note, with_progress
from hullspot.core.urls import without_secrets
from hullspot.runtime.archive.identity import run_key
from hullspot.runtime.archive.journal import Journal, open_journal
from hullspot.runtime.archive.watching import Watcher
from hullspot.runtime.batches import NothingReadError, Summary, check_grounds
from hullspot.runtime.detector import Detector, naming
from hullspot.runtime.outputs.contract import Writer
from hullspot.runtime.outputs.targets import check_targets, needs_ground, open_writers
from hullspot.runtime.sources.frame import Frame, ground_of

if TYPE_CHECKING:
    from hullspot.runtime.archive.cluster import Cluster

Pending = tuple[str, Frame, Callable[[], Detections]]


def run_archive(
    detector: Detector,
    sources: Sequence[str],
    targets: Sequence[str],
    summary: Summary,
    *,
    watch: Path | None = None,
    resume: bool = False,
    cluster: str | None = None,
) -> None:
    """With `watch` it runs until a signal stops it."""
    append, watcher = bool(resume or watch), Watcher(watch) if watch else None
    if cluster:
        require_extra("cluster", "--cluster")
    check_targets(targets, [detector.model, *map(Path, sources)], append)
    with ExitStack() as stack:
        journal = stack.enter_context(open_journal(targets, run_key(detector))) if append else None
        check_grounds(detector, (one for one in sources if not (journal and journal.is_done(one))), targets)
        run = _Run(detector, summary, needs_ground(targets), watcher, journal)
        if cluster:
            from hullspot.runtime.archive.cluster import open_cluster

            run.cluster = stack.enter_context(open_cluster(cluster, detector))
        if journal:
            journal.record_run()
        run.writers = stack.enter_context(
            open_writers(targets, sources, detector.model, detector.info, summary.fail, append=append)
        )
        if journal:
            journal.record_outputs()
        run.detect(sources)
        if watcher:
            note(f"Watching {watch}.")
            for arrived in watcher:
                run.detect(arrived)
        if not summary.images + summary.earlier:
            raise NothingReadError


@dataclass
class _Run:
    detector: Detector
    summary: Summary
    needs_ground: bool
    watcher: Watcher | None
    journal: Journal | None
    writers: Sequence[Writer] = ()
    cluster: "Cluster | None" = None

    def detect(self, sources: Sequence[str]) -> None:
        for source, frame, finish in self._begun(sources):
            try:
                found = finish()
            except ConnectionError as error:
                raise HullspotError("the connection to the Dask scheduler was lost.") from error
            except HullspotError as error:
                self._give_up(source, error)
                continue
            if self.watcher and self.watcher.has_changed(source):
                note(f"{frame.source} changed or went while it ran, so its finds are dropped.")
                self._give_up(source)
                continue
            with self.journal.writing(source) if self.journal else nullcontext():
                for writer in self.writers:
                    writer.write(frame, found)
            self.summary.add(found)
            if self.watcher:
                note(f"{frame.source}: {len(found)} found.")

    def _begun(self, sources: Sequence[str]) -> Iterator[Pending]:
        """In order. A cluster is given scenes ahead, but one that a process died on runs alone, to share no blame."""
        waiting: deque[Pending] = deque()
        most = 2 * self.cluster.slots if self.cluster else 0
        for source in with_progress(sources, "detecting") if sources[1:] else sources:
            if self.journal and self.journal.is_done(source):
                self.summary.earlier += 1
                continue
            alone = self.journal and self.journal.is_suspect(source)
            while alone and waiting:
                yield waiting.popleft()
            try:
                waiting.append(self._begin(source, progress=not sources[1:]))
            except HullspotError as error:
                self._give_up(source, error)
            while len(waiting) > (0 if alone else most):
                yield waiting.popleft()
        yield from waiting

    def _begin(self, source: str, progress: bool) -> Pending:
        if self.journal:
            self.journal.begin(source)
        frame, pipeline = self.detector.open(source), self.detector.pipeline
        if self.needs_ground and not ground_of(frame.raster):
            raise HullspotError(f"{without_secrets(source)} has no georeferencing, so it has no place on a map.")
        with naming(source):
            plan = pipeline.plan(frame.raster)
        if self.cluster:
            parts = self.cluster.submit(source, plan, progress)
        else:
            parts = partial(pipeline.detect_in, frame.raster, plan.windows, plan.scale, progress=progress)
        return source, frame, lambda: pipeline.merge(plan, parts())

    def _give_up(self, source: str, error: HullspotError | None = None) -> None:
        if self.journal:
            self.journal.release(source)
        if error:
            self.summary.fail(error)

"""Running the windows of scenes on Dask workers. Planning, merging and writing stay in this process."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, LocalCluster

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.progress import note, with_progress
from hullspot.core.urls import is_url
from hullspot.runtime.archive.identity import file_digest
from hullspot.runtime.detector import Detector
from hullspot.runtime.pipeline import Plan
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.tiling import Pair, Window

WINDOWS_A_TASK = 16
_LOOPBACK = "127.0.0.1"
_loading = threading.Lock()


@dataclass(frozen=True)
class _Recipe:
    """How a worker makes the same detector."""

    model: str
    digest: str
    options: tuple[tuple[str, Any], ...]


@contextmanager
def open_cluster(address: str, detector: Detector) -> Iterator["Cluster"]:
    """`address` is a scheduler's, or `local` for workers that end with the block."""
    options = {name: value for name, value in detector.options.items() if name not in ("within", "exclude")}
    with ExitStack() as stack:
        if address == "local":
            options["threads"] = options["threads"] or 1
            address = stack.enter_context(local_cluster(options["threads"])).scheduler_address
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise HullspotError(f"cannot reach a Dask scheduler at {address} ({error}).") from None
        if not client.nthreads():
            note("The cluster has no workers yet. Waiting for one.")
        recipe = _Recipe(str(detector.model.absolute()), file_digest(detector.model), tuple(options.items()))
        yield Cluster(client, recipe)


def local_cluster(threads: int) -> LocalCluster:
    """A process for so many cores. Even without a dashboard Dask serves HTTP, by default on every interface."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quiet = {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    return LocalCluster(
        n_workers=max(1, cores // threads),
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=None,
        scheduler_kwargs=quiet,
        silence_logs=logging.CRITICAL,
    )


class Cluster:
    def __init__(self, client: Client, recipe: _Recipe) -> None:
        self._client, self._recipe = client, recipe

    @property
    def slots(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, source: str, plan: Plan, progress: bool = False) -> Callable[[], list[Detections]]:
        """Start on a scene. The result waits for each window's finds."""
        place = source if is_url(source) else str(Path(source).absolute())
        visit = os.urandom(8).hex()
        # A task is a callable without arguments, because arguments, such as a URL, appear in the workers' logs.
        tasks = [
            _Task(self._recipe, place, visit, plan.windows[start : start + WINDOWS_A_TASK], plan.scale)
            for start in range(0, len(plan.windows), WINDOWS_A_TASK)
        ]
        futures = [self._client.submit(task, key=f"windows-{visit}-{index}") for index, task in enumerate(tasks)]

        def results() -> list[Detections]:
            parts = []
            try:
                for index in with_progress(range(len(tasks)), "tiles") if progress else range(len(tasks)):
                    if isinstance(result := self._result(tasks[index], futures[index]), HullspotError):
                        raise result
                    parts += result
            except KilledWorker:
                raise HullspotError(f"{source} killed every worker that took it.") from None
            except (CancelledError, OSError) as error:
                raise ConnectionError from error
            return parts

        return results

    def _result(self, task: "_Task", future: Future) -> list[Detections] | HullspotError:
        """Dask blames every task that waited on a worker that died, so one that it gave up on gets another try."""
        try:
            return future.result()
        except KilledWorker:
            return self._client.submit(task, key=f"again-{future.key}").result()


class _Task:
    def __init__(self, recipe: _Recipe, source: str, visit: str, windows: list[Window], scale: Pair) -> None:
        self._recipe, self._source, self._visit, self._windows, self._scale = recipe, source, visit, windows, scale

    def __call__(self) -> list[Detections] | HullspotError:
        try:
            with _loading:
                detector, raster = _detector(self._recipe), _raster(self._recipe, self._source, self._visit)
            return detector.pipeline.detect_in(raster, self._windows, self._scale)
        except HullspotError as error:
            return error


@lru_cache(1)
def _detector(recipe: _Recipe) -> Detector:
    if file_digest(Path(recipe.model)) != recipe.digest:
        raise HullspotError(f"a worker has another model at {recipe.model}. Workers must see the same files.")
    return Detector(recipe.model, **dict(recipe.options))


@lru_cache(2)
def _raster(recipe: _Recipe, source: str, visit: str) -> Raster:
    """`visit` keeps a scene apart from a later one of the same name."""
    return _detector(recipe).open(source).raster

"""The scenes of a folder, as they arrive whole."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.runtime.scenes.products import files_of, group_band_files, join_band_files
from hullspot.runtime.sources.folders import walk_images

SETTLE_S, POLL_S = 2.0, 0.5
Stamp = frozenset[tuple[int, int, int, int]]  # each file's device, inode, size and time of change
Files = tuple[tuple[str, Stamp], ...]


class Watcher:
    """A scene is offered once it has not changed for a while and nobody is writing it, and again if it changes."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise HullspotError(f"cannot watch {folder}: it is not a folder.")
        self._folder = folder
        self._joined: dict[Files, list[str]] = {}
        self._since: dict[tuple[str, Stamp], float] = {}
        self._offered: dict[str, Stamp] = {}
        self._complaints: set[str] = set()

    def __iter__(self) -> Iterator[list[str]]:
        while True:
            start = time.process_time()
            ready = self.poll()
            spent = time.process_time() - start
            if ready:
                yield ready
            time.sleep(max(POLL_S, 10 * spent))  # A large folder is listed less often.

    def poll(self) -> list[str]:
        stamps, now = self._scenes(), time.monotonic()
        self._since = {scene: self._since.get(scene, now) for scene in stamps.items()}
        self._offered = {source: stamp for source, stamp in self._offered.items() if stamps.get(source) == stamp}
        waiting = [(source, stamp) for source, stamp in stamps.items() if stamp and source not in self._offered]
        settled = [source for source, stamp in waiting if now - self._since[source, stamp] >= SETTLE_S]
        busy = _open_for_writing() if settled else set()
        ready = [source for source in settled if busy.isdisjoint(file[:2] for file in stamps[source])]
        self._offered |= {source: stamps[source] for source in ready}
        return ready

    def has_changed(self, source: str) -> bool:
        """Whether it was written to after it was offered."""
        return source in self._offered and self._offered[source] != _stamp(Path(source))

    def _scenes(self) -> dict[str, Stamp]:
        """Joining band files opens them, so it is done again only for those that have changed."""
        stamps = {str(path): _stamp(path) for path in walk_images(self._folder, self._complain)}
        groups = [tuple((file, stamps[file]) for file in files) for files in group_band_files(stamps).values()]
        self._joined = {files: self._joined.get(files) or join_band_files(list(dict(files))) for files in groups}
        return {
            scene: stamps[scene] if scene in stamps else frozenset().union(*dict(files).values())
            for files, scenes in self._joined.items()
            for scene in scenes
        }

    def _complain(self, error: HullspotError) -> None:
        if str(error) not in self._complaints:
            self._complaints.add(str(error))
            note(f"error: {error}")


def _stamp(path: Path) -> Stamp:
    """It leaves out files that are still empty, and is empty if one has gone."""
    try:
        files = [file.stat() for file in files_of(path)]
    except OSError:
        return frozenset()
    return frozenset((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns) for file in files if file.st_size)


def _open_for_writing() -> set[tuple[int, int]]:
    """The device and inode of such files, as far as Linux shows them to this user."""
    busy = set()
    for process in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):  # noqa: PTH112, PTH208
        with suppress(OSError), os.scandir(f"/proc/{process}/fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        busy.add((link.stat().st_dev, link.stat().st_ino))
    return busy

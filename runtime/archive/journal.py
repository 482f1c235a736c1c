"""The record by which each scene is written exactly once, wherever a run is cut off.

It has a line when a scene is begun, before its finds are written, and after, with the length of each output.
Finds without that last line are taken back out of the outputs.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hullspot.core.appending import GrowingFile, growing_file
from hullspot.core.errors import HullspotError, file_errors
from hullspot.runtime.archive.identity import band_keys, scene_key
from hullspot.runtime.outputs.targets import FOLDER, format_key

_MOST_DEATHS = 2


@contextmanager
def open_journal(targets: Sequence[str], run_key: Mapping[str, object]) -> Iterator["Journal"]:
    """It lies beside the first output in order of name."""
    files = sorted({Path(target).resolve() for target in targets if format_key(target).startswith(".")})
    folders = sorted({Path(target).resolve() for target in targets if format_key(target) == FOLDER})
    if not files + folders:
        raise HullspotError("--watch and --resume keep their record beside an output, so they need -o with a file.")
    path = Path(f"{(files + folders)[0]}.journal")
    outputs = [os.path.relpath(output, path.parent) for output in files + folders]
    if not _size(path) and (used := next(filter(_size, files), None)):
        raise HullspotError(
            f"{used} was not begun by this run with --watch or --resume, so what it already holds is unknown. "
            "Move it, or choose another output."
        )
    with growing_file(path, start='{"model": ') as file:
        journal = Journal(path, file, files, {**run_key, "outputs": outputs})
        try:
            yield journal
        except (KeyboardInterrupt, SystemExit, HullspotError):
            journal.release_all()
            raise
        finally:
            if not _size(path):  # The run was refused, and should not bind the next to its options.
                path.unlink(missing_ok=True)


class Journal:
    def __init__(self, path: Path, file: GrowingFile, outputs: list[Path], run: dict[str, object]) -> None:
        self._path, self._file, self._outputs = path, file, outputs
        self._done: set[str] = set()
        self._unfinished: Counter[str] = Counter()  # how often each scene was begun by a process that died
        self._running: dict[str, str] = {}
        self._run = json.loads(json.dumps(run))  # as it will be read back
        if _size(path):
            self._replay()

    def record_run(self) -> None:
        """Call it before the outputs are opened, so that their headers are known to be this run's."""
        if not _size(self._path):
            self._add(**self._run)

    def record_outputs(self) -> None:
        """Call it once they are open."""
        self._add(marks=self._marks())

    def is_done(self, source: str) -> bool:
        return self._key(source) in self._done or not self._done.isdisjoint(band_keys(source, self._path.parent))

    def is_suspect(self, source: str) -> bool:
        return self._unfinished[self._key(source)] > 0

    def begin(self, source: str) -> None:
        key = self._key(source)
        if self._unfinished[key] >= _MOST_DEATHS:
            self._add(failed=key)
            raise HullspotError(f"{source} killed the process twice, so it is recorded as failed and skipped.")
        self._add(begun=key)
        self._running[source] = key

    def release(self, source: str) -> None:
        """It was not written, but it did not kill the process."""
        if key := self._running.pop(source, None):
            self._add(released=key)

    def release_all(self) -> None:
        for source in list(self._running):
            self.release(source)

    @contextmanager
    def writing(self, source: str) -> Iterator[None]:
        key = self._running[source]
        self._add(writing=key)
        _sync(self._path)
        yield
        for output in self._outputs:
            _sync(output)
        self._add(done=key, marks=self._marks())
        self._done.add(self._running.pop(source))

    def _replay(self) -> None:
        entries = self._entries()
        self._check_same_run(next(entries))
        marks: list[int] = []
        torn = False
        for entry in entries:
            if "begun" in entry:
                self._unfinished[entry["begun"]] += 1
            if "released" in entry:
                self._unfinished[entry["released"]] -= 1
            if "done" in entry:
                self._done.add(entry["done"])
            if "writing" in entry:
                torn = True
            if "marks" in entry:
                marks, torn = entry["marks"], False
        for output, mark in zip(self._outputs, marks, strict=False):
            self._restore(output, mark, torn)

    def _check_same_run(self, first: dict[str, Any]) -> None:
        for field, what in (("model", "another model"), ("options", "other options"), ("outputs", "other outputs")):
            if first.get(field) != self._run[field]:
                was = "" if field == "model" else f" ({json.dumps(first.get(field))})"
                raise HullspotError(
                    f"the run recorded in {self._path} had {what}{was}, so this one cannot go on from it. "
                    "Use the same, or choose new outputs."
                )

    def _restore(self, output: Path, mark: int, torn: bool) -> None:
        now = _mark(output)
        if now < mark or (now > mark and not torn):
            raise HullspotError(
                f"{output} was changed or removed after the run recorded in {self._path}. "
                "Put it back or, to start again, remove that file and the outputs."
            )
        if now > mark:
            _cut_back(output, mark)

    def _entries(self) -> Iterator[dict[str, Any]]:
        with file_errors("read", self._path), self._path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield dict(json.loads(line))
                except (ValueError, TypeError) as error:
                    raise HullspotError(f"line {number} of {self._path} is damaged. Choose new outputs.") from error

    def _key(self, source: str) -> str:
        return scene_key(source, self._path.parent)

    def _marks(self) -> list[int]:
        return [_mark(output) for output in self._outputs]

    def _add(self, **entry: object) -> None:
        self._file.write(json.dumps(entry) + "\n")


def _mark(output: Path) -> int:
    """How much it holds."""
    if output.suffix.lower() != ".gpkg" or not _size(output):
        return _size(output)
    from hullspot.runtime.outputs.geopackage import last_row

    return last_row(output)


def _cut_back(output: Path, mark: int) -> None:
    if output.suffix.lower() == ".gpkg":
        from hullspot.runtime.outputs.geopackage import drop_rows_after

        drop_rows_after(output, mark)
    else:
        with file_errors("write", output):
            os.truncate(output, mark)


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _sync(path: Path) -> None:
    with file_errors("write", path), path.open("rb") as file:
        os.fsync(file.fileno())

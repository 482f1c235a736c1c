"""Files of lines that grow by whole pieces, under one writer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors

_BLOCK_BYTES = 1 << 16


class GrowingFile:
    def __init__(self, file: FileIO, path: Path) -> None:
        self._file, self._path = file, path

    def write(self, text: str) -> None:
        """Add all of the text or, if the disk is full or the run is interrupted, none of it."""
        rest = memoryview(text.encode(errors="backslashreplace"))
        with file_errors("write", self._path):
            size = self._file.seek(0, os.SEEK_END)
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except BaseException:
                self._file.truncate(size)
                raise


@contextmanager
def growing_file(path: Path, start: str = "", header: str = "") -> Iterator[GrowingFile]:
    """Open a file to add lines to, without the torn last line that a killed run may have left.

    A new file gets the `header`. An old one is refused unless it begins with that and `start`, as one of ours does.
    """
    with sole_writer(path) as file:
        with file_errors("write", path):
            expected = (header + start).encode()
            file.seek(0)
            if not expected.startswith(file.read(len(expected))):
                raise HullspotError(
                    f"{path} holds something else, so this run cannot add to it. Choose another output."
                )
            size = file.truncate(_end_of_last_line(file))
        growing = GrowingFile(file, path)
        growing.write("" if size else header)
        yield growing


@contextmanager
def sole_writer(path: Path) -> Iterator[FileIO]:
    """Open or make a file, and hold a lock on it that ends with the process."""
    with file_errors("write", path):
        if path.exists() and not path.is_file():
            raise OSError("it is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(path, "a+")
    with file:
        _lock(file, path)
        yield file


def refuse_busy(path: Path) -> None:
    """Stop if another run is adding to a file that this one would replace."""
    if os.name == "posix" and path.is_file():
        with file_errors("write", path), FileIO(path) as file:
            _lock(file, path)


def _lock(file: FileIO, path: Path) -> None:
    import fcntl

    with file_errors("lock", path):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HullspotError(f"another run is writing {path}. Stop it, or choose another output.") from None


def _end_of_last_line(file: FileIO) -> int:
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK_BYTES))
        if (place := file.read(end - start).rfind(b"\n")) >= 0:
            return start + place + 1
        end = start
    return 0

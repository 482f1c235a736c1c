"""Numbered names, by which a new file destroys no other."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hullspot.core.errors import file_errors
from hullspot.core.files import numbered
from hullspot.core.progress import note


def distinct(paths: Iterable[Path]) -> Iterator[Path]:
    """Each path, with a number if an earlier one has its name. Some disks do not tell cases apart."""
    taken: set[str] = set()
    untried: dict[Path, Iterator[Path]] = {}
    for path in paths:
        free = next(one for one in untried.setdefault(path, numbered(path)) if str(one).casefold() not in taken)
        taken.add(str(free).casefold())
        yield free


@contextmanager
def next_file(path: Path, replace: bool) -> Iterator[Path]:
    """Make and yield the first of a.mp4, a-2.mp4 and so on that is free.

    With `replace`, it takes the place of `path` if the block ends without an error. Otherwise it stays as it is.
    """
    with file_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        free = next(filter(_claim, numbered(path)))
    if free != path and not replace:
        note(f"{path} exists, so this run writes {free}.")
    try:
        yield free
    except BaseException:
        if not free.stat().st_size:
            free.unlink()
        elif replace:
            note(f"{free} holds the frames so far." + f" {path} is as it was." * (free != path))
        raise
    if replace and free != path:
        with file_errors("write", path):
            free.replace(os.path.realpath(path))


def _claim(path: Path) -> bool:
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        return True
    return False

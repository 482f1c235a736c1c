"""Writing files whole or not at all, and never over an input."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors

PathName = str | os.PathLike[str]


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")
    with file_errors("write", path):
        if target.exists() and not target.is_file():
            raise OSError("it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    try:
        yield draft
        with file_errors("write", path):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_together(contents: dict[Path, bytes]) -> None:
    """Write files so that none is replaced until all are on the disk."""
    with ExitStack() as stack:
        for path, content in contents.items():
            with file_errors("write", path):
                stack.enter_context(whole_file(path)).write_bytes(content)


def write_whole(path: Path, content: bytes) -> None:
    write_together({path: content})


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop if an output is one of the inputs, under any name."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for path in inputs if existing else ():
        if clash := existing.get(_identity(path) or (-1, -1)):
            raise HullspotError(f"{clash} is an input of this run, and would be overwritten. Choose another output.")


def check_writable(path: Path) -> None:
    """Find out before long work, not after it, that `path` cannot be written."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise HullspotError(f"cannot write {path}: it is a folder, or its place is not a writable folder.")


def as_paths(names: PathName | Iterable[PathName]) -> list[Path]:
    """From one name or several."""
    return [Path(names)] if isinstance(names, str | os.PathLike) else [Path(name) for name in names]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hullspot")  # noqa: PTH111 - never raises


def numbered(path: Path) -> Iterator[Path]:
    """The path, and then the same with -2, -3 and so on."""
    return itertools.chain([path], (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2)))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino

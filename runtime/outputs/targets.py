"""From the names after -o to writers."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.files import check_writable, refuse_overwriting, whole_file
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note
from hullspot.runtime.outputs.pictures import PICTURE_SUFFIXES, PictureWriter
from hullspot.runtime.outputs.text import CsvWriter, JsonLinesWriter, TextSink
from hullspot.runtime.sources.folders import OnError
from hullspot.runtime.sources.frame import Frame


class Writer(Protocol):
    def write(self, frame: Frame, found: Detections) -> None: ...


# With the byte order mark, Excel reads names in any script.
_TEXT_FORMATS: dict[str, tuple[Callable[[TextSink], Writer], str]] = {
    ".jsonl": (JsonLinesWriter, "utf-8"),
    ".csv": (CsvWriter, "utf-8-sig"),
}


@contextmanager
def open_writers(
    targets: Sequence[str], images: Sequence[Path], model: Path, info: ModelInfo, on_error: OnError
) -> Iterator[list[Writer]]:
    """A writer for each target, or for stdout. Text files take their place only if the block ends without an error."""
    with ExitStack() as stack:
        writers: list[Writer] = []
        written: list[Path] = []
        for target in dict.fromkeys(targets or ["-"]):
            path, suffix = Path(target), Path(target).suffix.lower()
            if target == "-":
                writers.append(JsonLinesWriter(TextSink(sys.stdout, "stdout")))
            elif suffix in _TEXT_FORMATS and not target.endswith(("/", os.sep)):
                make, encoding = _TEXT_FORMATS[suffix]
                writers.append(make(stack.enter_context(_text_file(path, encoding))))
                written.append(path)
            else:
                writers.append(pictures := _picture_writer(target, images, info, on_error))
                written += pictures.paths.values()
        refuse_overwriting(written, [model, *images])
        yield writers


@contextmanager
def _text_file(path: Path, encoding: str) -> Iterator[TextSink]:
    with whole_file(path) as draft:
        file = draft.open("w", encoding=encoding, errors="backslashreplace", newline="")
        try:
            yield TextSink(file, str(path))
        except KeyboardInterrupt:
            note(f"Interrupted: {path} was not written.")
            raise
        finally:
            with file_errors("write", path):
                file.close()


def _picture_writer(target: str, images: Sequence[Path], info: ModelInfo, on_error: OnError) -> PictureWriter:
    path = Path(target)
    is_folder = target.endswith(("/", os.sep)) or path.is_dir() or not path.suffix
    if path.exists() and not path.is_dir() if is_folder else path.suffix.lower() not in PICTURE_SUFFIXES:
        known = ", ".join([*_TEXT_FORMATS, *PICTURE_SUFFIXES])
        raise HullspotError(
            f"the format of {target} is unknown. End it with {known}, or give a folder, or - for stdout."
        )
    check_writable(path / "picture.jpg" if is_folder else path)
    return PictureWriter(path, is_folder, images, info, on_error)

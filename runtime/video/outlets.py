"""Which of a run's outputs each frame goes to, and when their files begin and end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.core.files import refuse_overwriting, write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.core.urls import is_url
from hullspot.runtime.outputs.contract import Writer
from hullspot.runtime.outputs.pictures import check_folder
from hullspot.runtime.outputs.series import distinct, next_file
from hullspot.runtime.outputs.targets import FOLDER, STDOUT, check_targets, format_key, open_writers
from hullspot.runtime.sources.folders import PICTURES_MARK, OnError
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.video.sources import Source, from_environment

NAME = "{name}"
_TABLES = (".jsonl", ".csv")
_OF_ONE_VIDEO = (".mp4", ".txt", "rtsp://")


@dataclass(frozen=True)
class Run:
    model: Path
    info: ModelInfo
    images: list[str]
    videos: list[Source]
    on_error: OnError

    @cached_property
    def endless(self) -> bool:
        return any(video.endless for video in self.videos)

    @property
    def inputs(self) -> list[Path]:
        return [self.model, *map(Path, self.images), *(Path(video.address) for video in self.videos)]


class Outlet(ExitStack):
    """An output that opens with its first frame. In an endless run, it moves on when the time changes its name."""

    def __init__(self, pattern: str, sources: list[str], run: Run) -> None:
        super().__init__()
        self._pattern, self._sources, self._run = pattern, sources, run
        self._writer: Writer | None = None
        self._opened = ""

    def target(self) -> str:
        rotates = self._run.endless and not is_url(self._pattern)
        return time.strftime(self._pattern, time.gmtime()) if rotates else self._pattern

    def write(self, frame: Frame, found: Detections) -> None:
        self.current().write(frame, found)

    def current(self) -> Writer:
        if (target := self.target()) != self._opened or self._writer is None:
            self.close()
            self._writer, self._opened = self._open(target), target
        return self._writer

    def _open(self, target: str) -> Writer:
        run, append = self._run, self._run.endless
        if format_key(target) in _TABLES and not append:
            # Its lines can be read as they come, and an earlier file is replaced only by a complete one.
            target, append = str(self.enter_context(next_file(Path(target), replace=True))), True
        writers = open_writers([target], self._sources, run.model, run.info, run.on_error, append=append)
        return self.enter_context(writers)[0]


@dataclass(frozen=True)
class Outlets:
    shared: list[Outlet]
    of_images: list[str]  # the targets that take no video
    of_video: dict[str, list[Outlet]]  # by the source's name


@contextmanager
def open_outlets(targets: Sequence[str], run: Run) -> Iterator[Outlets]:
    """All are checked before the first frame is read."""
    outlets = Outlets([], [], {video.name: [] for video in run.videos})
    for target in dict.fromkeys(map(from_environment, targets or [STDOUT])):
        _add(target, outlets, run)
    if run.images and not (outlets.shared or outlets.of_images):
        raise HullspotError(f"no output takes images such as {run.images[0]}. Add a .jsonl or .csv file, or a folder.")
    if not (outlets.shared or all(outlets.of_video.values())):
        raise HullspotError(f"no output takes {run.videos[0].name}. Add a .jsonl, .csv, .txt or .mp4 file.")
    every = [*outlets.shared, *(outlet for own in outlets.of_video.values() for outlet in own)]
    check_targets([outlet.target() for outlet in every], run.inputs, run.endless)
    refuse_overwriting(map(Path, outlets.of_images), run.inputs)
    with ExitStack() as stack:
        for outlet in every:
            stack.enter_context(outlet)
        for outlet in outlets.shared if run.endless else ():
            outlet.current()  # A camera may be slow to answer, and a file that is taken should not wait for it.
        yield outlets


def _add(target: str, outlets: Outlets, run: Run) -> None:
    key = format_key(target)
    if key == FOLDER:
        if not (run.endless and "%" in target):
            check_folder(Path(target))
            write_whole(Path(target, PICTURES_MARK), b"")
        outlets.of_images.extend([target] if run.images else [])
        _add_for_each(str(Path(target, f"{NAME}.mp4")), outlets, run)
    elif key in _OF_ONE_VIDEO or (key in _TABLES and NAME in target):
        _add_for_each(target, outlets, run)
    elif key in (STDOUT, *_TABLES):
        outlets.shared.append(Outlet(target, [*run.images, *(video.name for video in run.videos)], run))
    elif run.images:
        outlets.of_images.append(target)
    else:
        raise HullspotError(f"{target} cannot hold video. End it with .jsonl, .csv, .txt or .mp4.")


def _add_for_each(target: str, outlets: Outlets, run: Run) -> None:
    if len(run.videos) > 1 and NAME not in target:
        raise HullspotError(
            f"{target} can hold one video, but there are {len(run.videos)}. Put {NAME} in it, for each one's name."
        )
    for video, path in zip(run.videos, distinct(Path(f"{one.short_name}.mp4") for one in run.videos), strict=True):
        pattern = target.replace(NAME, path.stem.replace("%", "%%") if run.endless else path.stem)
        outlets.of_video[video.name].append(Outlet(pattern, [video.name], run))

"""What every format's writer is given, and what it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hullspot.core.detections import Detections
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.sources.folders import OnError
from hullspot.runtime.sources.frame import Frame


class Writer(Protocol):
    def write(self, frame: Frame, found: Detections) -> None: ...


@dataclass(frozen=True)
class Output:
    """One name after -o, and the run that it belongs to."""

    target: str  # as it was typed, so a URL still has its secrets
    sources: Sequence[str]  # all that are known at the start, as `Frame.source` names them
    info: ModelInfo
    on_error: OnError  # reports a failure that costs only one frame
    append: bool = False  # the run has no end, or goes on from an earlier one

    @property
    def path(self) -> Path:
        return Path(self.target)

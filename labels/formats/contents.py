"""What a label file says, before its images are found."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hullspot.labels.labels import Label
from hullspot.runtime.sources.frame import Raster


@dataclass(eq=False)
class Sheet:
    """The labels of one image. A label is `oriented` here if the format itself calls it a four-cornered box."""

    origin: Path  # the label file
    image: str = ""  # as that file names it
    size: tuple[int, int] | None = None
    labels: list[Label] = field(default_factory=list)
    path: Path | None = None  # the image, once it is found
    background: bool = False
    in_shares: bool = False  # coordinates run from 0 to 1
    embedded: Callable[[], Raster] | None = None  # a copy of the image that the file holds


@dataclass(eq=False)
class Contents:
    format: str
    sheets: list[Sheet]
    sidecar: bool = True  # a file for each image, named as the image is
    classes: tuple[str, ...] = ()  # in the file's order, where it lists them
    oriented: frozenset[str] = frozenset()  # the classes that it declares to be oriented
    skipped: Counter[str] = field(default_factory=Counter)  # shapes that enclose nothing, by kind

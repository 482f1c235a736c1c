"""Labelled images, whatever file they came from."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.geometry import corners_of_xyxy, enclosing_rectangle
from hullspot.runtime.sources.frame import Raster
from hullspot.runtime.sources.images import open_image

BACKGROUND = "background"  # the name of a box that holds none of the classes
_UNTURNED = "If the tool showed it without its EXIF rotation, remove that tag from the image."


@dataclass(frozen=True, eq=False, slots=True)
class Label:
    name: str
    xyxy: np.ndarray  # [4]
    outline: np.ndarray | None = None  # [points, 2]: an oriented box's corners, or a traced shape
    oriented: bool = False  # drawn as an oriented box
    ignored: bool = False  # a crowd: neither an example nor background

    @property
    def corners(self) -> np.ndarray:
        """The oriented box, or the upright one where no more is known: [4, 2]."""
        return enclosing_rectangle(corners_of_xyxy(self.xyxy) if self.outline is None else self.outline)

    @property
    def length_px(self) -> float:
        """The long side of the box as it was drawn."""
        if self.oriented:
            corners = self.corners
            return float(np.linalg.norm(corners[1] - corners[0]))
        return float(max(self.xyxy[2:] - self.xyxy[:2]))

    def moved(self, factor: float | np.ndarray, shift: float | np.ndarray = 0.0) -> "Label":
        xyxy = (self.xyxy.reshape(2, 2) * factor + shift).ravel()
        return replace(self, xyxy=xyxy, outline=None if self.outline is None else self.outline * factor + shift)


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    labels: tuple[Label, ...] = ()
    size: tuple[int, int] | None = None  # the width and height that the label file states
    negatives: tuple[Label, ...] = ()  # the boxes labelled `background`
    background: bool = False  # the whole image holds none of the classes
    opener: Callable[[], Raster] | None = None  # gives the pixels, where they are not those of the file as it is

    def open(self) -> Raster:
        """Its pixels, once it is sure that the boxes were drawn on them."""
        raster = self.opener() if self.opener else open_image(self.path).raster
        width, height = raster.extent.width, raster.extent.height
        if self.size not in (None, (width, height)):
            raise HullspotError(
                f"{self.path} is {width} x {height} px, but was labelled at {self.size[0]} x {self.size[1]}, "
                "so its boxes would be misplaced. "
                + (
                    _UNTURNED
                    if self.size == (height, width)
                    else "Use the image that was labelled, or correct the size."
                )
            )
        for label in (*self.labels, *self.negatives):
            if (label.xyxy[:2] >= (width, height)).any() or (label.xyxy[2:] <= 0).any():
                raise HullspotError(f"{self.describe(label)} lies outside the image, which is {width} x {height} px.")
        return raster

    def describe(self, label: Label) -> str:
        x, y, width, height = np.round([*label.xyxy[:2], *(label.xyxy[2:] - label.xyxy[:2])], 1)
        return f"the {width:g} x {height:g} px '{label.name}' box at ({x:g}, {y:g}) in {self.path}"


@dataclass(frozen=True)
class Labels:
    path: Path
    images: tuple[LabelledImage, ...]
    classes: tuple[str, ...]  # those with an example, in the file's order

    def examples(self) -> Iterator[tuple[LabelledImage, Label]]:
        """Every label but the ignored ones, with its image."""
        return ((image, label) for image in self.images for label in image.labels if not label.ignored)

    def negatives(self) -> list[tuple[LabelledImage, Label]]:
        return [(image, label) for image in self.images for label in image.negatives]


def xyxy_of(labels: Iterable[Label]) -> np.ndarray:
    """Their upright boxes: [labels, 4]."""
    return np.array([label.xyxy for label in labels]).reshape(-1, 4)


@lru_cache(maxsize=1024)
def class_key(name: str) -> str:
    """What names of one class have in common: `Ship`, `ship` and `ship ` are the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each class's key, the way in which it was first written."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(class_key(name), " ".join(name.split()))
    return spellings

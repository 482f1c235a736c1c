"""What a model says of itself, in its ONNX file and in its checkpoint."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

from hullspot.core.errors import HullspotError

FORMAT_VERSION = 1
METADATA_KEY = "hullspot"
STRETCHES = ("none", "optical", "radar")


@dataclass(frozen=True)
class ClassInfo:
    name: str
    threshold: float  # the lowest score that is reported by default
    oriented: bool  # taught from oriented labels
    length_px: tuple[float, float]  # the shortest and the longest example, in source pixels

    def __post_init__(self) -> None:
        shortest, longest = self.length_px
        if not (isinstance(self.name, str) and 0 < self.threshold <= 1 and 0 < shortest <= longest < math.inf):
            raise ValueError(f"class {self.name!r} has an impossible threshold or size")


@dataclass(frozen=True)
class ModelInfo:
    classes: tuple[ClassInfo, ...]
    scale: float  # network pixels for each source pixel
    arch: str = "edge"
    width: float = 1.0
    precision: str = "fp32"
    bands: tuple[str, ...] = ("red", "green", "blue")
    stretch: str = "none"  # one of STRETCHES: how deeper pixels become 8-bit ones
    gsd_m: float | None = None  # the ground resolution of the shots, where it is known
    terms: str = ""  # what the weights inherit from their training data
    precise: bool = False  # It has a second graph, which looks again at each find.

    def __post_init__(self) -> None:
        if not (self.classes and 0 < self.scale < math.inf and 0 < self.width < math.inf):
            raise ValueError("it needs a class, and a positive scale and width")
        if not (len(self.bands) in (1, 3) and all(isinstance(band, str) for band in self.bands)):
            raise ValueError("it needs the names of one band or three")
        if self.stretch not in STRETCHES or not (self.gsd_m is None or 0 < self.gsd_m < math.inf):
            raise ValueError("its stretch or ground resolution is impossible")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(taught.name for taught in self.classes)

    @property
    def longest_px(self) -> float:
        """The longest example of any class, in network pixels."""
        return max(taught.length_px[1] for taught in self.classes) * self.scale

    def as_dict(self) -> dict[str, object]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def as_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(self.as_dict())}

    @staticmethod
    def from_metadata(metadata: dict[str, str], path: Path) -> "ModelInfo":
        if METADATA_KEY not in metadata:
            raise HullspotError(f"{path} was not made by hullspot. Make a model with `hullspot teach`.")
        try:
            fields = json.loads(metadata[METADATA_KEY])
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise HullspotError(
                    f"{path} has format version {version}, and this hullspot reads {FORMAT_VERSION}. Upgrade hullspot."
                )
            classes = tuple(ClassInfo(**{**one, "length_px": tuple(one["length_px"])}) for one in fields["classes"])
            return ModelInfo(**{**fields, "classes": classes, "bands": tuple(fields["bands"])})
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise HullspotError(f"the metadata of {path} is damaged ({error}). Copy or teach it again.") from error

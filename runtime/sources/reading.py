"""What the user and the model say about how a scene becomes 8-bit RGB."""

from collections.abc import Sequence
from dataclasses import dataclass

from hullspot.core.errors import HullspotError

RGB, GREY = ("red", "green", "blue"), ("grey",)
BandNames = str | Sequence[str | int] | None


@dataclass(frozen=True)
class Reading:
    bands: tuple[str, ...] = ()  # from --bands: names, or numbers from 1
    taught_bands: tuple[str, ...] = ()  # the model's; without either, the file's own colours are read
    stretch: str = "none"  # the model's method; with "none", deeper pixels get the one that suits their bands


AS_IT_IS = Reading()


def parse_bands(bands: BandNames) -> tuple[str, ...]:
    """From `5,3,2`, `nir,red,green`, or a list of the same."""
    if bands is None:
        return ()
    names = tuple(str(name).strip() for name in (bands.split(",") if isinstance(bands, str) else bands))
    if len(names) not in (1, 3) or not all(0 < len(name) < 100 for name in names):
        raise HullspotError(
            f"--bands takes one band or three, such as vv, 5,3,2 or nir,red,green, and not '{','.join(names)}'."
        )
    return names

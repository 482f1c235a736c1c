"""What bands are called, and which of them are read as red, green and blue."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hullspot.core.errors import HullspotError
from hullspot.runtime.sources.reading import GREY, RGB, Reading

POLARISATIONS = ("vv", "hh", "vh", "hv")  # in the order in which one is taken for grey
ALPHA = "alpha"
_COLOURS = (*RGB, "nir")
_SYNONYMS = {"r": "red", "g": "green", "b": "blue", "gray": "grey", "pan": "grey", "panchromatic": "grey"}
_SYNONYMS |= {"nearinfrared": "nir", "nearir": "nir", "b02": "blue", "b03": "green", "b04": "red", "b08": "nir"}
# B3 is green to one sensor and red to another, so the scene's name or its other bands must tell which it is.
_SENSORS = {
    r"\bl[cot]0[89]_": {"b1": "coastal", "b2": "blue", "b3": "green", "b4": "red", "b5": "nir"},
    r"\bl[te]0[457]_": {"b1": "blue", "b2": "green", "b3": "red", "b4": "nir"},
    r"(?<![a-z0-9])(s2[a-d]?|sentinel.?2|b8a|b12)(?![a-z0-9])": {"b2": "blue", "b3": "green", "b4": "red", "b8": "nir"},
}
# One of these alone is a part of a scene, most often of one that is still arriving.
PART_OF_COLOUR = re.compile(r"red|green|blue|nir|coastal|b\d\d|b8a")


@dataclass(frozen=True)
class Band:
    name: str  # in lower case, and empty if it has none
    place: str = ""  # its file
    index: int = 1
    label: str = ""  # as the file spells it, which --bands takes too


def common_name(label: str, context: str = "") -> str:
    """One name for all the ways in which files call a band: `B04`, `Red band` and `R` are `red`."""
    words = [word for word in re.findall(r"[^\W_]+", label.lower().partition(",")[0]) if word != "band"]
    if polarisation := next((word for word in words if word in POLARISATIONS), None):
        return polarisation
    if all(word.isdigit() for word in words):
        return ""
    words = words[1:] if words[0] == "sr" and words[1:] else words
    name = "".join(words)
    sensor = next((names for pattern, names in _SENSORS.items() if re.search(pattern, context.lower())), {})
    return sensor.get(name) or _SYNONYMS.get(name, name)


def name_bands(labels: Sequence[str], colours: Sequence[str], context: str) -> list[str]:
    """From each band's description and colour tag. Descriptions come first, as GDAL tags any 8-bit bands as RGBA."""
    described = [common_name(label, " ".join([context, *labels])) for label in labels]
    if any(name in (*_COLOURS, *POLARISATIONS) for name in described):
        return [name or ALPHA * (colour == ALPHA) for name, colour in zip(described, colours, strict=True)]
    return [colour if colour in (*_COLOURS, ALPHA) else name for name, colour in zip(described, colours, strict=True)]


def choose_bands(bands: Sequence[Band], reading: Reading, source: str) -> tuple[list[Band], tuple[str, ...]]:
    """The one or three bands to read, and the names by which a model remembers them."""
    visible = [band for band in bands if band.name != ALPHA]
    if reading.bands:
        chosen = [_named_by_user(wanted, bands, source) for wanted in reading.bands]
    else:
        chosen = _as_taught(bands, reading.taught_bands) or _own_colours(visible, reading.taught_bands)
    if not chosen:
        raise _refusal(bands, reading.taught_bands, source)
    if len(visible) == len(chosen) == 1 and not chosen[0].name:
        return chosen, GREY
    if chosen == visible and len(chosen) == 3 and not any(band.name for band in chosen):
        return chosen, RGB
    return chosen, tuple(_remembered_as(band, bands) for band in chosen)


def _remembered_as(band: Band, bands: Sequence[Band]) -> str:
    """A number means the same only in a file with as many bands."""
    return band.name or f"{bands.index(band) + 1} of {len(bands)}"


def _as_taught(bands: Sequence[Band], taught: tuple[str, ...]) -> list[Band]:
    known = {_remembered_as(band, bands): band for band in reversed(bands)}
    return [known[name] for name in taught] if all(name in known for name in taught) else []


def _own_colours(bands: list[Band], taught: tuple[str, ...]) -> list[Band]:
    """What a viewer would show, if that can stand in for the taught bands."""
    names = [band.name for band in bands]
    if len(bands) == 1 and names[0] in ("", "grey") and len(taught) == 1 and taught[0] in POLARISATIONS:
        return bands
    if taught not in ((), RGB, GREY):
        return []
    if colours := _as_taught(bands, RGB):
        return colours
    if len(bands) == 1:
        early = PART_OF_COLOUR.fullmatch(names[0]) or names[0] in POLARISATIONS[2:]
        return [] if taught and early else bands
    if len(bands) == 3 and not any(names):
        return bands
    radar = [name for name in POLARISATIONS[:2] if name in names and taught != RGB]
    return _as_taught(bands, tuple(radar[:1]))


def _named_by_user(wanted: str, bands: Sequence[Band], source: str) -> Band:
    if wanted.isdecimal() and 1 <= int(wanted) <= len(bands):
        return bands[int(wanted) - 1]
    for band in bands:
        if wanted.lower() == band.label.lower() or band.name == (common_name(wanted) or None):
            return band
    raise HullspotError(f"{source} has no band '{wanted}'. It has: {_listing(bands)}.")


def _refusal(bands: Sequence[Band], taught: tuple[str, ...], source: str) -> HullspotError:
    named = any(band.name for band in bands)
    if taught not in ((), RGB, GREY) or (named and (taught == RGB or (taught and len(bands) == 1))):
        missing = [name for name in dict.fromkeys(taught) if not _as_taught(bands, (name,))]
        return HullspotError(
            f"{source} lacks the taught band{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            f"It has: {_listing(bands)}.\nIf some of these are the same, or can stand in, name them with --bands."
        )
    having = f"the bands {_listing(bands)}" if named else f"{len(bands)} bands and no colour names"
    return HullspotError(
        f"{source} has {having}, so red, green and blue are unknown.\n"
        f"Name them with --bands, for example --bands {'3,2,1' if len(bands) > 2 else '1'}."
    )


def _listing(bands: Sequence[Band]) -> str:
    return ", ".join(f"{number} ({band.name or 'no name'})" for number, band in enumerate(bands[:20], 1))

"""The papers' divisions of three public sets into base and novel classes."""

import re
from dataclasses import replace

from hullspot.core.errors import HullspotError
from hullspot.labels.labels import Labels

NOVEL = {
    "nwpu": ("airplane", "baseball diamond", "tennis court"),
    "dior": ("airplane", "baseball field", "tennis court", "train station", "windmill"),
    "hrsc2016": (
        "Kitty Hawk class aircraft carrier",
        "Arleigh Burke class destroyers",
        "Sanantonio class amphibious transport dock",
        "Abukuma-class destroyer escort",
        "Medical ship",
    ),
}
# HRSC2016 gives these to hulls of unknown type, so they overlap its other classes.
_UNUSED = {"hrsc2016": ("ship", "aircraft carrier", "warcraft", "merchant ship")}


def base_part(labels: Labels, split: str) -> Labels:
    """The labels of the base classes. All other boxes become ignored regions."""
    if split not in NOVEL:
        raise HullspotError(f"there is no split '{split}'. The splits are: {', '.join(NOVEL)}.")
    others = set(map(_squashed, (*NOVEL[split], *_UNUSED.get(split, ()))))
    images = (
        replace(
            image,
            labels=tuple(replace(one, ignored=True) if _squashed(one.name) in others else one for one in image.labels),
        )
        for image in labels.images
    )
    return replace(
        labels, images=tuple(images), classes=tuple(name for name in labels.classes if _squashed(name) not in others)
    )


def _squashed(name: str) -> str:
    """Copies of these sets write `tennis court`, `tennis_court` or `tenniscourt`."""
    return re.sub(r"[\W_]", "", name.casefold())

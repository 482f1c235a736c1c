"""The papers' divisions of three public sets into base and novel classes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hullspot.core.errors import HullspotError
from hullspot.labels.labels import Label, Labels, class_key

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
_BASE_CLASSES = {"hrsc2016": 10}  # Its paper does not name them, and the set lists more. The commonest are taken.


def base_classes(sets: Sequence[Labels], split: str) -> set[str]:
    """The keys of the classes to train on."""
    if split not in NOVEL:
        raise HullspotError(f"there is no split '{split}'. The splits are: {', '.join(NOVEL)}.")
    counts = Counter(class_key(label.name) for labels in sets for _, label in labels.examples())
    novel = set(map(_squashed, NOVEL[split]))
    if novel.isdisjoint(map(_squashed, counts)):
        raise HullspotError(
            f"{sets[0].path} has none of the novel classes of '{split}' ({', '.join(NOVEL[split])}). "
            "Give its classes those names or, if it holds only base classes, leave out --split."
        )
    others = novel | set(map(_squashed, _UNUSED.get(split, ())))
    if not (base := [key for key, _ in counts.most_common() if _squashed(key) not in others]):
        raise HullspotError(f"{sets[0].path} has no base class of '{split}', so there is nothing to train on.")
    return set(base[: _BASE_CLASSES.get(split)])


def keeping(labels: Labels, keys: set[str]) -> Labels:
    """The labels of some classes. All other boxes become ignored regions."""

    def kept(label: Label) -> Label:
        return label if class_key(label.name) in keys else replace(label, ignored=True)

    images = tuple(replace(image, labels=tuple(map(kept, image.labels))) for image in labels.images)
    return replace(labels, images=images, classes=tuple(name for name in labels.classes if class_key(name) in keys))


def _squashed(name: str) -> str:
    """Copies of these sets write `tennis court`, `tennis_court` or `tenniscourt`."""
    return re.sub(r"[\W_]", "", name.casefold())

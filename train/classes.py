"""What labels say about their classes, before any training."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ClassInfo
from hullspot.labels.labels import Labels, class_key, first_spellings
from hullspot.train.data.scale import working_scale

DEFAULT_THRESHOLD = 0.3


def scale_of(labels: Labels) -> float:
    if not labels.classes:
        raise HullspotError(f"{labels.path} holds no boxes. Label at least one example.")
    lengths = defaultdict(list)
    for _, label in labels.examples():
        lengths[label.name].append(label.length_px)
    return working_scale(lengths)


def describe_classes(sets: Sequence[Labels]) -> tuple[ClassInfo, ...]:
    """The classes of all the files, matched by name, with lengths as they would be at the first file's scale."""
    lengths, oriented = defaultdict(list), defaultdict(list)
    for labels in sets:
        ratio = scale_of(labels) / scale_of(sets[0])
        for _, label in labels.examples():
            lengths[class_key(label.name)].append(round(label.length_px * ratio, 1) or 0.1)
            oriented[class_key(label.name)].append(label.oriented)
    return tuple(
        ClassInfo(name, DEFAULT_THRESHOLD, bool(np.mean(oriented[key]) >= 0.5), (min(lengths[key]), max(lengths[key])))
        for key, name in first_spellings(name for labels in sets for name in labels.classes).items()
    )


def class_numbers(classes: Sequence[ClassInfo]) -> dict[str, int]:
    return {class_key(taught.name): class_id for class_id, taught in enumerate(classes)}

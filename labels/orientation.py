"""Which four-cornered labels are oriented boxes, whatever format they came in."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hullspot.core.geometry import areas
from hullspot.labels.labels import Label

_RECTANGULAR = 0.85  # Four points that fill this much of their enclosing rectangle were drawn as a box.
_TURNED = np.radians(3)
_RINGS = [[0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]]  # Corners may be listed in any order.
_FROM, _TO = np.triu_indices(4, 1)
_AT_ONCE = 4096  # bounds the memory


def settle_orientation(labels: Sequence[Label], declared: Collection[str]) -> list[Label]:
    """A class is oriented if one of its boxes is turned. Upright corners say nothing: many tools write all boxes so."""
    boxes = dict(_boxes(labels))
    turned = (labels[index] for index, is_turned in boxes.items() if is_turned)
    oriented, settled = {*declared, *(label.name for label in turned if not label.ignored)}, list(labels)
    for index in boxes:
        label = labels[index]
        if label.name not in oriented:
            settled[index] = Label(label.name, label.xyxy, ignored=label.ignored)
        elif not label.oriented:
            settled[index] = replace(label, oriented=True)
    return settled


def _boxes(labels: Sequence[Label]) -> Iterator[tuple[int, bool]]:
    """The position of each label whose four corners form a box, and whether it is turned."""
    cornered = [index for index, label in enumerate(labels) if label.outline is not None and len(label.outline) == 4]
    for start in range(0, len(cornered), _AT_ONCE):
        chosen = cornered[start : start + _AT_ONCE]
        filled, angles = _measure(np.array([labels[index].outline for index in chosen]))
        turned = np.abs(np.sin(2 * angles)) > np.sin(2 * _TURNED)
        for index, share, is_turned in zip(chosen, filled.tolist(), turned.tolist(), strict=True):
            if share > _RECTANGULAR or labels[index].oriented:
                yield index, is_turned


def _measure(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of its smallest enclosing rectangle each set of four points fills, and that rectangle's angle."""
    points = (corners - corners[:, :1]) @ np.array([1, 1j])
    angles = np.angle(points[:, _TO] - points[:, _FROM])  # The rectangle lies along a line between two of them.
    unturned = points[:, None] * np.exp(-1j * angles)[..., None]
    sizes = np.ptp(unturned.real, axis=2) * np.ptp(unturned.imag, axis=2)
    best = np.arange(len(sizes)), sizes.argmin(1)
    return areas(corners[:, _RINGS]).max(1) / np.maximum(sizes[best], 1e-12), angles[best]

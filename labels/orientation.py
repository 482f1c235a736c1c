"""Which four-cornered labels are oriented boxes, whatever format they came in."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hullspot.core.geometry import areas
from hullspot.labels.labels import Label

_RECTANGULAR = 0.85  # Four points that fill this much of their enclosing rectangle were drawn as a box.
_TURNED = np.radians(3)
_RINGS = [[0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]]
_FROM, _TO = np.triu_indices(4, 1)


def settle_orientation(labels: Sequence[Label], declared: Collection[str]) -> list[Label]:
    """A class is oriented if one of its boxes is turned. Upright corners say nothing: many tools write all boxes so."""
    chosen = [index for index, label in enumerate(labels) if label.outline is not None and len(label.outline) == 4]
    settled, is_box, is_turned = list(labels), list[bool](), list[bool]()
    for start in range(0, len(chosen), 4096):
        filled, angles = _measure(np.array([labels[index].outline for index in chosen[start : start + 4096]]))
        is_box += (filled > _RECTANGULAR).tolist()
        is_turned += (np.abs(np.sin(2 * angles)) > np.sin(2 * _TURNED)).tolist()
    boxes = {i: turn for i, box, turn in zip(chosen, is_box, is_turned, strict=True) if box or labels[i].oriented}
    oriented = {*declared, *(labels[index].name for index, turn in boxes.items() if turn and not labels[index].ignored)}
    for index in boxes:
        label = labels[index]
        if label.name not in oriented:
            settled[index] = Label(label.name, label.xyxy, ignored=label.ignored)
        elif not label.oriented:
            settled[index] = replace(label, oriented=True)
    return settled


def _measure(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of its smallest enclosing rectangle each set of four points fills, and that rectangle's angle."""
    points = (corners - corners[:, :1]) @ np.array([1, 1j])
    angles = np.angle(points[:, _TO] - points[:, _FROM])  # The rectangle lies along a line between two of them.
    unturned = points[:, None] * np.exp(-1j * angles)[..., None]
    sizes = np.ptp(unturned.real, axis=2) * np.ptp(unturned.imag, axis=2)
    best = np.arange(len(sizes)), sizes.argmin(1)
    return areas(corners[:, _RINGS]).max(1) / np.maximum(sizes[best], 1e-12), angles[best]

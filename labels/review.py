"""What a model gets wrong at its own thresholds: confusions between classes, false alarms and misses."""

from collections import Counter
from functools import partial

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import corners_of_xyxy
from hullspot.core.metadata import ModelInfo
from hullspot.labels.labels import Label, LabelledImage, class_key
from hullspot.labels.scoring import in_crowds, overlaps
from hullspot.runtime.outputs.pages import Gallery, crop_figure, short_name
from hullspot.runtime.sources.frame import Raster

_MOST_CROPS = 48
Pair = tuple[float, int]  # an IoU, and the position of the other box


class Review:
    """Upright boxes match at IoU 0.5, best find first: with labels of their own class, and then with any."""

    def __init__(self, info: ModelInfo, labelled: tuple[str, ...]) -> None:
        self.info = info
        self.confusions = Counter[tuple[str | None, str | None]]()  # by the label's class and the find's
        self.false_alarms, self.misses = Gallery(_MOST_CROPS), Gallery(_MOST_CROPS)
        taught = {class_key(name): name for name in info.names}
        self._spelling = {name: taught.get(class_key(name), name) for name in labelled}
        self._thresholds = np.array([one.threshold for one in info.classes], np.float32)

    def add(self, image: LabelledImage, raster: Raster, found: Detections) -> None:
        """`found` reaches below the thresholds, which shows how near a miss was."""
        found = found[np.argsort(-found.scores, kind="stable")]
        labels = [label for label in image.labels if not label.ignored]
        truths, names = [self._spelling[label.name] for label in labels], found.names
        by_find, by_label = _neighbours(found, labels)
        reported = np.flatnonzero(found.scores >= self._thresholds[found.class_ids]).tolist()
        matches = _match(reported, by_find, names, truths)
        figure = partial(self._figure, image, raster, found, labels)
        for index in reported:
            name, truth = names[index], truths[matches[index]] if index in matches else None
            if truth != name and (name not in self._spelling.values() or _is_ignored(image, found[index])):
                continue  # Nothing says that it is wrong.
            self.confusions[truth, name] += 1
            if truth != name:
                iou, nearest = by_find[index][0] if by_find[index] else (0.0, None)
                why = "nothing is labelled here" if nearest is None else f"on a {truths[nearest]} label, IoU {iou:.2f}"
                heading = f"{name} {found.scores[index]:.2f}"
                self.false_alarms.offer(found.scores[index], partial(figure, index, nearest, False, heading, why))
        taken = {label: index for index, label in matches.items()}
        for label, truth in enumerate(truths):
            if truth not in self.info.names or (label in taken and names[taken[label]] == truth):
                continue
            if label not in taken:
                self.confusions[truth, None] += 1
            iou, best = min(by_label[label], key=lambda pair: (pair[0] < 0.5, pair[1]), default=(0.0, None))
            why = "no find" if best is None else f"found as {names[best]} {found.scores[best]:.2f}, IoU {iou:.2f}"
            nearness = 0 if best is None or names[best] != truth else found.scores[best] * min(1, 2 * iou)
            self.misses.offer(-nearness, partial(figure, best, label, True, truth, why))

    def _figure(
        self,
        image: LabelledImage,
        raster: Raster,
        found: Detections,
        labels: list[Label],
        find: int | None,
        label: int | None,
        on_label: bool,
        *caption: str,
    ) -> str:
        shapes = [] if find is None else [("find", corners_of_xyxy(found.xyxy[find]))]
        shapes += [] if label is None else [("label", corners_of_xyxy(labels[label].xyxy))]
        return crop_figure(raster, shapes[::-1] if on_label else shapes, *caption, short_name(str(image.path)))


def _neighbours(found: Detections, labels: list[Label]) -> tuple[list[list[Pair]], list[list[Pair]]]:
    """For each find the labels that it overlaps, most first, and for each label the finds."""
    by_find, by_label = [list[Pair]() for _ in range(len(found))], [list[Pair]() for _ in labels]
    truth = corners_of_xyxy(np.array([label.xyxy for label in labels]).reshape(-1, 4))
    pairs = zip(*(column.tolist() for column in overlaps(corners_of_xyxy(found.xyxy), truth)), strict=True)
    for find, label, iou in sorted(pairs, key=lambda pair: -pair[2]):
        if iou >= 0.05:
            by_find[find].append((iou, label))
            by_label[label].append((iou, find))
    return by_find, by_label


def _match(reported: list[int], by_find: list[list[Pair]], names: list[str], truths: list[str]) -> dict[int, int]:
    matches, taken = dict[int, int](), set[int]()
    for same_class in (True, False):
        for find in (find for find in reported if find not in matches):
            near = (label for iou, label in by_find[find] if iou >= 0.5 and label not in taken)
            if (label := next((one for one in near if (truths[one] == names[find]) == same_class), None)) is not None:
                matches[find] = label
                taken.add(label)
    return matches


def _is_ignored(image: LabelledImage, find: Detections) -> bool:
    own = class_key(find.names[0])
    crowds = [label.xyxy for label in image.labels if label.ignored and class_key(label.name) == own]
    return bool(crowds and len(in_crowds(corners_of_xyxy(find.xyxy), corners_of_xyxy(np.array(crowds)))))

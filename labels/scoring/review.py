"""What a model gets wrong at its own thresholds: confusions between classes, false alarms and misses."""

from collections import Counter
from functools import partial

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import corners_of_xyxy, upright_iou
from hullspot.core.metadata import ModelInfo
from hullspot.labels.labels import LabelledImage, class_key, xyxy_of
from hullspot.labels.scoring.matching import IGNORED, best_first, match
from hullspot.runtime.outputs.pages import Gallery, crop_figure, short_name
from hullspot.runtime.overlaps import overlapping_across
from hullspot.runtime.sources.frame import Raster

_MOST_CROPS = 48
_MATCHING_IOU, _TOUCHING_IOU = 0.5, 0.05
Neighbour = tuple[float, int]  # an IoU, and the position of the other box


class Review:
    def __init__(self, info: ModelInfo, labelled: tuple[str, ...]) -> None:
        self.info = info
        self.confusions = Counter[tuple[str | None, str | None]]()  # by the label's class and the find's
        self.false_alarms, self.misses = Gallery(_MOST_CROPS), Gallery(_MOST_CROPS)
        taught = {class_key(name): name for name in info.names}
        self._spelling = {name: taught.get(class_key(name), name) for name in labelled}
        self._thresholds = np.array([one.threshold for one in info.classes], np.float32)

    def add(self, image: LabelledImage, raster: Raster, found: Detections) -> None:
        """`found` reaches below the thresholds, which shows how near a miss was."""
        boxes = _Boxes(image, raster, best_first(found), self._spelling)
        reported = np.flatnonzero(boxes.found.scores >= self._thresholds[boxes.found.class_ids]).tolist()
        matches = boxes.match(reported)
        self._add_finds(boxes, reported, matches)
        self._add_misses(boxes, {label: find for find, label in matches.items()})

    def _add_finds(self, boxes: "_Boxes", reported: list[int], labels_of_finds: dict[int, int]) -> None:
        labelled = set(self._spelling.values())
        for find in reported:
            name, score = boxes.find_names[find], boxes.found.scores[find]
            truth = boxes.label_names[labels_of_finds[find]] if find in labels_of_finds else None
            if truth == name:
                self.confusions[truth, name] += 1
            elif name in labelled and not boxes.ignored[find]:  # Otherwise nothing says that it is wrong.
                self.confusions[truth, name] += 1
                iou, label = next(iter(boxes.near_find[find]), (0.0, None))
                why = "no label" if label is None else f"labelled {boxes.label_names[label]}, IoU {iou:.2f}"
                self.false_alarms.offer(score, partial(boxes.round_find, find, label, f"{name} {score:.2f}", why))

    def _add_misses(self, boxes: "_Boxes", finds_of_labels: dict[int, int]) -> None:
        taught, names, scores = set(self.info.names), boxes.find_names, boxes.found.scores
        for label, truth in enumerate(boxes.label_names):
            if truth not in taught or (label in finds_of_labels and names[finds_of_labels[label]] == truth):
                continue
            if label not in finds_of_labels:
                self.confusions[truth, None] += 1
            # The best find that fits the label or, without one, that touches it.
            iou, find = min(boxes.near_label[label], key=lambda at: (at[0] < _MATCHING_IOU, at[1]), default=(0.0, None))
            why = "no find" if find is None else f"found as {names[find]} {scores[find]:.2f}, IoU {iou:.2f}"
            nearness = 0 if find is None or names[find] != truth else scores[find] * min(1, iou / _MATCHING_IOU)
            self.misses.offer(-nearness, partial(boxes.round_label, label, find, truth, why))


class _Boxes:
    """The upright boxes of one image's finds, best first, and of its examples. Both go by their positions."""

    def __init__(self, image: LabelledImage, raster: Raster, found: Detections, spelling: dict[str, str]) -> None:
        examples = [label for label in image.labels if not label.ignored]
        self._raster, self._source, self._label_xyxy = raster, short_name(str(image.path)), xyxy_of(examples)
        self.found, self.find_names = found, found.names
        self.label_names = [spelling[label.name] for label in examples]
        self.ignored = match(found, [label for label in image.labels if label.ignored])[:, 0] == IGNORED
        self.near_find = [list[Neighbour]() for _ in range(len(found))]  # most overlap first
        self.near_label = [list[Neighbour]() for _ in examples]
        finds, labels = overlapping_across(found.xyxy, self._label_xyxy)
        ious = upright_iou(found.xyxy[finds].astype(float), self._label_xyxy[labels])
        order = np.argsort(-ious, kind="stable")[: (ious >= _TOUCHING_IOU).sum()]
        for find, label, iou in zip(finds[order].tolist(), labels[order].tolist(), ious[order].tolist(), strict=True):
            self.near_find[find].append((iou, label))
            self.near_label[label].append((iou, find))

    def match(self, finds: list[int]) -> dict[int, int]:
        """The label that each find takes, if any: first those of its own class, and then any."""
        matches, taken = dict[int, int](), set[int]()
        for same_class in (True, False):
            for find in (find for find in finds if find not in matches):
                for iou, label in self.near_find[find]:
                    suits = (self.label_names[label] == self.find_names[find]) == same_class
                    if suits and iou >= _MATCHING_IOU and label not in taken:
                        matches[find] = label
                        taken.add(label)
                        break
        return matches

    def round_find(self, find: int, label: int | None, heading: str, why: str) -> str:
        return crop_figure(self._raster, self._shapes(find, label), heading, why, self._source)

    def round_label(self, label: int, find: int | None, heading: str, why: str) -> str:
        return crop_figure(self._raster, self._shapes(find, label)[::-1], heading, why, self._source)

    def _shapes(self, find: int | None, label: int | None) -> list[tuple[str, np.ndarray]]:
        boxes = (("find", self.found.xyxy, find), ("label", self._label_xyxy, label))
        return [(kind, corners_of_xyxy(xyxy[position])) for kind, xyxy, position in boxes if position is not None]

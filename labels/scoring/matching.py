"""Which finds of one image hit a label."""

from collections.abc import Iterable

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import areas, bounds, corners_of_xyxy, shared_area, shared_upright_area
from hullspot.labels.labels import Label, class_key, xyxy_of
from hullspot.runtime.overlaps import overlapping_across

HIT, FALSE, IGNORED = 1, 0, -1
_IOU_LEVELS = np.linspace(0.5, 0.95, 10)


def best_first(found: Detections) -> Detections:
    return found[np.argsort(-found.scores, kind="stable")]


def with_class_ids(labels: Iterable[Label], classes: tuple[str, ...]) -> tuple[list[Label], np.ndarray]:
    """The labels of these classes, and the position of each one's class among them."""
    positions = {class_key(name): position for position, name in enumerate(classes)}
    known = [label for label in labels if class_key(label.name) in positions]
    return known, np.array([positions[class_key(label.name)] for label in known], np.intp)


def match(found: Detections, labels: Iterable[Label], oriented: bool = False) -> np.ndarray:
    """The outcome of each find, which come best first, at IoU 0.50 to 0.95: [finds, 10].

    By Pascal VOC's rule, a find takes the label of its class that it overlaps most, unless that is taken.
    Any other find is false, unless it lies mostly in an ignored region of its class.
    """
    outcomes = np.full((len(found), len(_IOU_LEVELS)), FALSE, np.int8)
    known, class_ids = with_class_ids(labels, found.classes)
    if not known:
        return outcomes
    shapes = (found.corners if oriented else corners_of_xyxy(found.xyxy)).astype(float)
    truth = np.array([one.corners for one in known], float) if oriented else corners_of_xyxy(xyxy_of(known))

    finds, others = overlapping_across(bounds(shapes), bounds(truth))
    shared = shared_upright_area(bounds(shapes)[finds], bounds(truth)[others])
    find_areas, label_areas = areas(shapes)[finds], areas(truth)[others]
    in_region = np.array([label.ignored for label in known])[others]
    shared[found.class_ids[finds] != class_ids[others]] = 0
    if oriented:
        # Clipping is slow, and turned boxes share at most what their bounds do. IoU 0.5 takes a third of both areas.
        may_count = shared >= np.where(in_region, find_areas / 2, (find_areas + label_areas) / 3)
        shared[~may_count] = 0
        shared[may_count] = list(map(shared_area, shapes[finds[may_count]], truth[others[may_count]]))

    outcomes[finds[in_region & (shared > find_areas / 2)]] = IGNORED
    ious = np.where(in_region, 0, shared / (find_areas + label_areas - shared))
    outcomes[_hits(len(found), finds, others, ious)] = HIT
    return outcomes


def _hits(count: int, finds: np.ndarray, labels: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """From pairs of a find and a label: whether each find is the first to take its nearest label, at each level."""
    hits = np.zeros((count, len(_IOU_LEVELS)), bool)
    order = np.lexsort((labels, -ious, finds))
    nearest = order[np.unique(finds[order], return_index=True)[1]]
    for level, least_iou in enumerate(_IOU_LEVELS):
        near = nearest[ious[nearest] >= least_iou]
        hits[finds[near[np.unique(labels[near], return_index=True)[1]]], level] = True
    return hits

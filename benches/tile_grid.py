"""What moving the tile grid does to AP, and whether seams leave duplicates.

    python -m benches.tile_grid MODEL LABELS --images DIR

The labelled images are laid side by side into one scene. A duplicate is a second find, at the default threshold,
that lies mostly inside one label's box. It is a seam's unless one tile gives it by itself.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import hullspot
from hullspot.core.detections import Detections
from hullspot.core.geometry import shared_upright_area, sizes_of_xyxy
from hullspot.labels.labels import Label, Labels, class_key
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.tally import MIN_SCORE, Score, Tally
from hullspot.runtime.pipeline import Plan
from hullspot.runtime.sources.frame import ArrayRaster, read_all
from hullspot.runtime.tiling import Window

_WIDTH_PX = 9000
_SHIFTS = ((0, 0), (0.5, 0.5), (0.13, 0.71), (0.77, 0.29), (0.37, 0.11), (0.61, 0.89))  # shares of a tile


def mosaic(labels: Labels, classes: set[str]) -> tuple[np.ndarray, list[Label]]:
    """Of the images that hold one of the classes."""
    images = [image for image in labels.images if any(class_key(label.name) in classes for label in image.labels)]
    placed, left, top, bottom = [], 0, 0, 0
    for image, pixels in sorted(((one, read_all(one.open())) for one in images), key=lambda pair: len(pair[1])):
        if left + pixels.shape[1] > _WIDTH_PX:
            left, top = 0, bottom
        placed.append((image, pixels, left, top))
        left, bottom = left + pixels.shape[1], max(bottom, top + len(pixels))
    scene, moved = np.zeros((bottom, _WIDTH_PX, 3), np.uint8), []
    for image, pixels, left, top in placed:
        scene[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
        moved += [one.moved(1.0, np.array([left, top])) for one in image.labels if class_key(one.name) in classes]
    return scene, moved


def shifted(plan: Plan, shares: tuple[float, float]) -> Plan:
    """The same tiles and overlaps, moved to the left and up, with more where that leaves a gap."""
    spans = []
    for axis, share in enumerate(shares):
        first, second = sorted({window.xyxy[axis::2] for window in plan.windows})[:2]
        step, length = second[0] - first[0], plan.extent.xyxy[2 + axis]
        starts = range(-round(share * step), length - first[1] + step, step)
        spans.append([(max(start, 0), min(start + first[1], length)) for start in starts])
    return replace(plan, windows=[Window(x0, y0, x1, y1) for y0, y1 in spans[1] for x0, x1 in spans[0]])


def duplicates(found: Detections, boxes: np.ndarray) -> np.ndarray:
    """For each label, how many more finds than one it has. A find belongs to the label that it shares most with."""
    inside = shared_upright_area(found.xyxy[:, None], boxes) / sizes_of_xyxy(found.xyxy).prod(1)[:, None]
    return np.maximum(np.bincount(inside.argmax(1)[inside.max(1) > 0.6], minlength=len(boxes)) - 1, 0)


def on_seams(boxes: np.ndarray, plan: Plan) -> np.ndarray:
    crossed = np.zeros(len(boxes), bool)
    for axis in (0, 1):
        edges = np.unique([window.xyxy[axis::2] for window in plan.windows])[1:-1]
        crossed |= ((boxes[:, axis, None] - 8 < edges) & (edges < boxes[:, 2 + axis, None] + 8)).any(1)
    return crossed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--images", type=Path)
    arguments = parser.parse_args()
    detector = hullspot.Detector(arguments.model)
    usual, names = detector.pipeline, detector.info.names
    every = hullspot.Detector(arguments.model, min_score=MIN_SCORE).pipeline
    pixels, labels = mosaic(read_labels(arguments.labels, arguments.images), set(map(class_key, names)))
    raster, boxes = ArrayRaster(pixels), np.array([label.xyxy for label in labels])
    print(f"{pixels.shape[1]} x {pixels.shape[0]} px, {len(labels)} labels\n")
    print("| shift | AP50 | labels on a seam | duplicates from seams | duplicates within a tile |\n" + "|---" * 5 + "|")
    for shares in _SHIFTS:
        plan, tally = shifted(every.plan(raster), shares), Tally()
        parts = every.detect_in(raster, plan.windows, plan.scale)
        tally.add(labels, every.merge(plan, parts))
        parts = [part[part.scores >= usual.thresholds[part.class_ids]] for part in parts]
        extra = duplicates(usual.merge(plan, parts), boxes)
        own = np.minimum(extra, np.max([duplicates(part, boxes) for part in parts], 0))
        ap50 = Score.mean(tally.scores().values()).ap50
        print(f"| {shares} | {ap50:.4f} | {on_seams(boxes, plan).sum()} | {(extra - own).sum()} | {own.sum()} |")


if __name__ == "__main__":
    main()

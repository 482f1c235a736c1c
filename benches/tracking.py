"""IDF1 on made clips with a panning camera, scored by py-motmetrics.

    python -m benches.tracking --data DIR --nwpu nwpu.onnx --ships ship_types.onnx [--split val]

The models are taught from the tasks' shots. Every clip goes through H.264 and `Detector.stream`. An object that the
frame's edge cuts is ignored, with any find on it. The ceiling is what the same finds would score with perfect ids.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import motmetrics
import numpy as np

import hullspot
from benches.clips import Shot, pan_over, sail_past, write_clip
from hullspot.core.geometry import shared_upright_area, sizes_of_xyxy, upright_iou
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.frame import read_all

FRAMES, SHAKE_PX = 150, 3.0
_WHOLE = 0.9  # of an object's box, in view


def accumulate(
    truths: Iterable[np.ndarray], results: Iterable[hullspot.Detections], view: tuple[int, int]
) -> motmetrics.MOTAccumulator:
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for xyxy, found in zip(truths, results, strict=True):
        whole = shared_upright_area(xyxy, np.array([0, 0, *view])) >= _WHOLE * sizes_of_xyxy(xyxy).prod(1)
        iou = upright_iou(xyxy[whole, None], found.xyxy)
        on_cut = shared_upright_area(xyxy[~whole, None], found.xyxy) > 0.5 * sizes_of_xyxy(found.xyxy).prod(1)
        kept = (iou >= 0.5).any(0) | ~on_cut.any(0)
        accumulator.update(np.flatnonzero(whole), found.track_ids[kept], np.where(iou >= 0.5, 1 - iou, np.nan)[:, kept])
    return accumulator


def score(accumulators: list[motmetrics.MOTAccumulator]) -> dict[str, float]:
    wanted = ["idf1", "precision", "recall", "num_switches", "num_unique_objects"]
    overall = motmetrics.metrics.create().compute_many(accumulators, metrics=wanted, generate_overall=True).iloc[-1]
    return {**overall, "ceiling": 2 / (1 / overall["precision"] + 1 / overall["recall"])}


def pans(data: Path, split: str, names: tuple[str, ...], count: int) -> Iterator[Iterator[Shot]]:
    """Images at even steps through those that hold the model's classes."""
    images = read_labels(data / f"tasks/nwpu/{split}.json", data).images
    holding = [image for image in images if any(label.name in names for label in image.labels)]
    for image in holding[:: len(holding) // count][:count]:
        pixels, xyxy = read_all(image.open()), np.array([label.xyxy for label in image.labels if label.name in names])
        yield pan_over(pixels, xyxy, tuple(round(0.3 * side) * 2 for side in pixels.shape[1::-1]), FRAMES, SHAKE_PX)


def sailings(data: Path, split: str, count: int) -> Iterator[Iterator[Shot]]:
    scenes = list(read_labels(data / f"tasks/ship_types/{split}.json", data).images)
    return (sail_past(scenes, (960, 540), FRAMES, SHAKE_PX, seed) for seed in range(count))


def follow(detector: hullspot.Detector, clip: Iterator[Shot], folder: Path) -> motmetrics.MOTAccumulator:
    frames, truths = zip(*clip, strict=True)
    results = (found for _, found in detector.stream(write_clip(folder / "clip.mp4", frames)))
    return accumulate(truths, results, frames[0].shape[1::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--data", "--nwpu", "--ships"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    nwpu, ships = hullspot.Detector(arguments.nwpu), hullspot.Detector(arguments.ships)
    kinds = {
        "camera over NWPU images": (nwpu, pans(arguments.data, arguments.split, nwpu.info.names, 12)),
        "hulls under way": (ships, sailings(arguments.data, arguments.split, 6)),
    }
    print("| clips | objects | IDF1 | ceiling | id switches |\n|---|---|---|---|---|")
    for name, (detector, clips) in kinds.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = [follow(detector, clip, Path(folder)) for clip in clips]
        row = "| {num_unique_objects:.0f} | {idf1:.3f} | {ceiling:.3f} | {num_switches:.0f} |".format(**score(runs))
        print(f"| {len(runs)}: {name} {row}", flush=True)


if __name__ == "__main__":
    main()

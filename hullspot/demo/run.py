"""The demo's steps: render, teach, detect, score and track."""

import json
import statistics
import time
from pathlib import Path

import cv2
import numpy as np

from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.files import whole_file, write_whole
from hullspot.core.geometry import bounds, sizes_of_xyxy
from hullspot.core.progress import note
from hullspot.demo.flight import camera_path
from hullspot.demo.harbour import SIDE_PX, Harbour
from hullspot.runtime.batches import Summary, detect_files
from hullspot.runtime.detector import Detector
from hullspot.runtime.outputs.recording import open_mp4
from hullspot.runtime.video.run import detect_videos
from hullspot.train.data.warps import warp
from hullspot.workflows.evaluating import evaluate
from hullspot.workflows.teaching import teach

CLASS = "container ship"
_SHOTS = (2, 2, 1)  # in each of three scenes, whose other ships stay unlabelled
_UNSEEN = 8
_VIEW, _CLIP_FRAMES, _CLIP_RATE = (480, 360), 150, 25
_MARK = ".hullspot-demo"


def run_demo(folder: Path) -> str:
    """Leave the demo's files in the folder, and return its report."""
    require_extra("train", "the demo")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise HullspotError(f"{folder} holds other files, which the demo might replace. Give -o a new folder.")
    write_whole(folder / _MARK, b"")
    note("Rendering harbours, and teaching from five boxes.")
    write_harbours(folder, "shots", [Harbour(seed) for seed in range(len(_SHOTS))], _SHOTS)
    unseen = [Harbour(100 + seed) for seed in range(_UNSEEN)]
    write_harbours(folder, "unseen", unseen)
    (folder / "ships.safetensors").unlink(missing_ok=True)
    taught = teach(folder / "shots.json", folder / "ships.onnx", quick=True)
    detector = Detector(taught.model)
    summary = detect_files(detector, [folder / "unseen"], [f"{folder}/found.jsonl", f"{folder}/pictures/"])
    score = evaluate(taught.model, folder / "unseen.json")
    milliseconds = 1000 * statistics.median(_seconds(detector, harbour.pixels) for harbour in unseen * 4)
    clip, tracked = _write_flight(folder / "flight.mp4", unseen[0]), folder / "tracked.mp4"
    detect_videos(detector, [str(clip)], [str(tracked)], Summary())
    return (
        f"{taught}\n\nIn harbours that it was not shown: {summary}\n{score}\n\n"
        f"{milliseconds:.1f} ms for each {SIDE_PX} x {SIDE_PX} scene, on {detector.backend}.\n"
        f"The pictures are in {folder / 'pictures'}. To teach a class of your own, copy {folder / 'shots.json'}.\n"
        f"Play {tracked} to see ships tracked from a moving camera."
    )


def write_harbours(folder: Path, name: str, harbours: list[Harbour], most: tuple[int, ...] | None = None) -> Path:
    """Write the pictures and a COCO file, which labels every ship or at most so many in each picture."""
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, harbour in enumerate(harbours, 1):
        file_name = f"{name}/harbour-{number}.jpg"
        write_whole(folder / file_name, cv2.imencode(".jpg", harbour.pixels[..., ::-1])[1].tobytes())
        images.append({"id": number, "file_name": file_name, "width": SIDE_PX, "height": SIDE_PX})
        for corners in harbour.ships[::3][: most[number - 1]] if most else harbour.ships:
            box = [*bounds(corners)[:2], *sizes_of_xyxy(bounds(corners))]
            shape = {"bbox": np.round(box, 1).tolist(), "segmentation": [corners.ravel().round(1).tolist()]}
            annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": 1, **shape})
    lists = {"categories": [{"id": 1, "name": CLASS}], "images": images, "annotations": annotations}
    # One entry on each line, for the reader who copies the file.
    parts = (f'  "{key}": [\n    ' + ",\n    ".join(map(json.dumps, rows)) + "\n  ]" for key, rows in lists.items())
    write_whole(path := folder / f"{name}.json", ("{\n" + ",\n".join(parts) + "\n}\n").encode())
    return path


def _write_flight(path: Path, harbour: Harbour) -> Path:
    with whole_file(path) as draft, open_mp4(draft) as encoder:
        for index, camera in enumerate(camera_path((SIDE_PX, SIDE_PX), _VIEW, _CLIP_FRAMES, shake_px=0.3)):
            encoder.write(warp(harbour.pixels[..., ::-1], camera, _VIEW), index / _CLIP_RATE, 1 / _CLIP_RATE)
    return path


def _seconds(detector: Detector, pixels: np.ndarray) -> float:
    start = time.perf_counter()
    detector(pixels)
    return time.perf_counter() - start

"""Times SAHI with YOLO11n in each form, and prints seconds as JSON.

python sliced.py SCENE OVERLAP_PX
"""

import json
import sys
import time

from yolo import forms, np  # It turns their telemetry off first.

# isort: split
import cv2
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def exports() -> dict[str, tuple[str, int]]:
    """Each form's file, and the side of its slices."""
    each = {side: forms("yolo11n", (side, side), classes=1) for side in (640, 1280)}
    return {f"{form}, {side}": (path, side) for side, paths in each.items() for form, path in paths.items()}


def seconds(model: object, scene: str | np.ndarray, side: int, overlap_px: int) -> float:
    """A file is read by OpenCV, in the time. SAHI gets no pass over the whole image."""
    start = time.perf_counter()
    pixels = cv2.imread(scene, cv2.IMREAD_COLOR_RGB) if isinstance(scene, str) else scene
    share = overlap_px / side
    get_sliced_prediction(pixels, model, side, side, share, share, perform_standard_pred=False, verbose=0)
    return time.perf_counter() - start


def main() -> None:
    scene, overlap_px = sys.argv[1], int(sys.argv[2])
    pixels, trials, models = cv2.imread(scene), {}, {}
    part = pixels[: len(pixels) // 3, : len(pixels) // 3].copy()
    for name, (path, side) in exports().items():
        model = AutoDetectionModel.from_pretrained("ultralytics", path, device="cpu", image_size=side, task="detect")
        seconds(model, part[:side, :side], side, overlap_px)
        models[name], trials[name] = (model, scene, side, overlap_px), seconds(model, part, side, overlap_px)
    best = min(trials, key=trials.__getitem__)
    print(json.dumps({"trials": trials, "best": best, "seconds": min(seconds(*models[best]) for _ in range(2))}))


if __name__ == "__main__":
    main()

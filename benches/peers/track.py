"""Times Ultralytics' `track` with YOLO11n in each form, and prints frames per second as JSON.

python track.py CLIP HEIGHT WIDTH
"""

import json
import sys
import time

from yolo import YOLO, forms  # It turns their telemetry off first.


def rate(model: YOLO, clip: str, **options: object) -> float:
    start = time.perf_counter()
    frames = sum(1 for _ in model.track(clip, stream=True, tracker="bytetrack.yaml", verbose=False, **options))
    return frames / (time.perf_counter() - start)


def main() -> None:
    clip, *sides = sys.argv[1:]
    size, rates = (int(sides[0]), int(sides[1])), {}
    for batch in (1, 4):
        for form, path in forms("yolo11n", size, batch).items():
            if batch == 1 or form.startswith("openvino"):
                model = YOLO(path, task="detect")
                rates[f"{form}, batch {batch}"] = max(rate(model, clip, imgsz=size, batch=batch) for _ in range(2))
    print(json.dumps(rates))


if __name__ == "__main__":
    main()

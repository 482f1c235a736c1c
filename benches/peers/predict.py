"""Calls Ultralytics' `predict` on a frame, once for each model path on stdin, and prints an empty line for each.

python predict.py FRAME.npy
"""

import sys
from functools import cache

from yolo import YOLO, np  # It turns their telemetry off first.

if __name__ == "__main__":
    frame, load = np.load(sys.argv[1]), cache(lambda path: YOLO(path, task="detect"))
    for line in sys.stdin:
        load(line.strip()).predict(frame, imgsz=frame.shape[:2], verbose=False)
        print(flush=True)

"""Times Ultralytics' `track` with YOLO11n in each form that runs here. Runs in the peers' own environment.

    python track_peer.py FOLDER CLIP HEIGHT WIDTH

The network is untrained, so it finds nothing and the peer's tracker has no work. Prints frames per second as JSON.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from export_peers import YOLO, DetectionModel, cv2, nncf, openvino  # It turns their telemetry off first.


def exports(clip: str, size: tuple[int, int]) -> dict[str, tuple[str, int]]:
    frame = cv2.dnn.blobFromImage(cv2.VideoCapture(clip).read()[1], 1 / 255, size[::-1], swapRB=True)
    peer, forms = YOLO("yolo11n.yaml"), {}
    template, peer.model = peer.model, DetectionModel("yolo11n.yaml", nc=10, verbose=False)
    peer.model.args, peer.model.task = template.args, template.task
    forms["onnxruntime"] = (shutil.move(peer.export(format="onnx", imgsz=size), f"{size[1]}.onnx"), 1)
    for batch in (1, 4):
        plain = shutil.move(
            peer.export(format="openvino", imgsz=size, batch=batch), f"{size[1]}_b{batch}_openvino_model"
        )
        int8 = shutil.copytree(plain, f"{size[1]}_b{batch}_int8_openvino_model")
        network = openvino.Core().read_model(f"{plain}/yolo11n.xml")
        quantised = nncf.quantize(network, nncf.Dataset([frame.repeat(batch, 0)]), subset_size=1)
        openvino.save_model(quantised, f"{int8}/yolo11n.xml", compress_to_fp16=False)
        forms |= {f"openvino, batch {batch}": (plain, batch), f"openvino int8, batch {batch}": (int8, batch)}
    return forms


def rate(model: YOLO, clip: str, **options: object) -> float:
    start = time.perf_counter()
    frames = sum(1 for _ in model.track(clip, stream=True, tracker="bytetrack.yaml", verbose=False, **options))
    return frames / (time.perf_counter() - start)


def main() -> None:
    folder, clip, *sides = sys.argv[1:]
    os.chdir(folder)
    size, rates = (int(sides[0]), int(sides[1])), {}
    if not (listed := Path(f"forms-{size[0]}x{size[1]}.json")).exists():
        listed.write_text(json.dumps(exports(clip, size)))
    for name, (path, batch) in json.loads(listed.read_text()).items():
        model = YOLO(path, task="detect")
        rates[name] = max(rate(model, clip, imgsz=size, batch=batch) for _ in range(2))
    print(json.dumps(rates))


if __name__ == "__main__":
    main()

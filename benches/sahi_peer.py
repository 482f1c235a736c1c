"""Times SAHI with YOLO11n in each form that runs here. Runs in the peers' own environment.

    python sahi_peer.py FOLDER [SCENE OVERLAP_PX]

The network is untrained, so it finds nothing and SAHI has nothing to merge. Prints seconds as JSON.
Without a scene, it only exports the forms.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from export_peers import YOLO, DetectionModel, cv2, nncf, np, openvino  # It turns their telemetry off first.
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def exports() -> dict[str, tuple[str, int]]:
    """Each form's file, and the side of its slices."""
    peer, forms = YOLO("yolo11n.yaml"), {}
    template, peer.model = peer.model, DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    peer.model.args, peer.model.task = template.args, template.task
    forms["onnxruntime, 640"] = (shutil.move(peer.export(format="onnx", imgsz=640), "640.onnx"), 640)
    for side in (640, 1280):
        plain = shutil.move(peer.export(format="openvino", imgsz=side), f"{side}_openvino_model")
        int8 = shutil.copytree(plain, f"{side}_int8_openvino_model")
        sample = nncf.Dataset([np.random.default_rng(0).random((1, 3, side, side), np.float32)])
        quantised = nncf.quantize(openvino.Core().read_model(f"{plain}/yolo11n.xml"), sample, subset_size=1)
        openvino.save_model(quantised, f"{int8}/yolo11n.xml", compress_to_fp16=False)
        forms |= {f"openvino, {side}": (plain, side), f"openvino int8, {side}": (int8, side)}
    return forms


def seconds(model: object, scene: str | np.ndarray, side: int, overlap_px: int) -> float:
    """A file is read by OpenCV, in the time. SAHI gets no pass over the whole image."""
    start = time.perf_counter()
    pixels = cv2.imread(scene, cv2.IMREAD_COLOR_RGB) if isinstance(scene, str) else scene
    share = overlap_px / side
    get_sliced_prediction(pixels, model, side, side, share, share, perform_standard_pred=False, verbose=0)
    return time.perf_counter() - start


def main() -> None:
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    if not (listed := Path("forms.json")).exists():
        listed.write_text(json.dumps(exports()))
    if not sys.argv[2:]:
        return
    scene, overlap_px = sys.argv[2], int(sys.argv[3])
    pixels, trials, models = cv2.imread(scene), {}, {}
    part = pixels[: len(pixels) // 3, : len(pixels) // 3].copy()
    for name, (path, side) in json.loads(listed.read_text()).items():
        model = AutoDetectionModel.from_pretrained("ultralytics", path, device="cpu", image_size=side, task="detect")
        seconds(model, part[:side, :side], side, overlap_px)
        models[name], trials[name] = (model, scene, side, overlap_px), seconds(model, part, side, overlap_px)
    best = min(trials, key=trials.__getitem__)
    print(json.dumps({"trials": trials, "best": best, "seconds": min(seconds(*models[best]) for _ in range(2))}))


if __name__ == "__main__":
    main()

"""Exports YOLO11n and YOLO26n in every form that runs here. Runs in the peers' own environment.

    python export_peers.py FOLDER FRAME.png

The networks are untrained, with 10 classes, and end before any selection of boxes.
"""

import os
import sys

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1", NNCF_CI="1", CI="true")

import cv2
import nncf
import numpy as np
import openvino
from onnxruntime.quantization import QuantType, quantize_static
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel


class OneFrame:
    def __init__(self, frame: np.ndarray) -> None:
        self._frames = iter([{"images": frame}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._frames, None)


def main() -> None:
    os.chdir(sys.argv[1])
    frame = cv2.dnn.blobFromImage(cv2.imread(sys.argv[2]), 1 / 255, swapRB=True)
    for name in ("yolo11n", "yolo26n"):
        peer = YOLO(f"{name}.yaml")
        template, peer.model = peer.model, DetectionModel(f"{name}.yaml", nc=10, verbose=False)
        peer.model.args, peer.model.task = template.args, template.task
        path = peer.export(format="onnx", imgsz=frame.shape[2:], verbose=False)
        options = {"per_channel": True, "activation_type": QuantType.QUInt8}
        quantize_static(path, f"{name}-int8.onnx", OneFrame(frame), **options)
        quantised = nncf.quantize(openvino.Core().read_model(path), nncf.Dataset([frame]), subset_size=1)
        openvino.save_model(quantised, f"{name}-int8-nncf.xml", compress_to_fp16=False)


if __name__ == "__main__":
    main()

"""Exporting a YOLO in every form that runs here. This folder runs in the peers' own environment.

    python yolo.py NAME HEIGHT WIDTH

The networks are untrained, so they find nothing and their suppression and trackers have no work.
The forms are kept in the current folder, and their paths are printed as JSON.
"""

import json
import os
import shutil
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1", NNCF_CI="1", CI="true")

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


def forms(name: str, size: tuple[int, int], batch: int = 1, classes: int = 10) -> dict[str, str]:
    """The path of each, for inputs of a height and width."""
    stem = Path(f"{name}-{size[0]}x{size[1]}-b{batch}-c{classes}").absolute()
    paths = {"onnx": f"{stem}.onnx", "onnx int8": f"{stem}-int8.onnx"}
    paths |= {"openvino": f"{stem}_openvino_model", "openvino int8": f"{stem}_int8_openvino_model"}
    if Path(paths["openvino int8"]).exists():
        return paths
    peer, frame = YOLO(f"{name}.yaml"), np.random.default_rng(0).random((batch, 3, *size), np.float32)
    template, peer.model = peer.model, DetectionModel(f"{name}.yaml", nc=classes, verbose=False)
    peer.model.args, peer.model.task = template.args, template.task
    for form in ("onnx", "openvino"):
        shutil.move(peer.export(format=form, imgsz=size, batch=batch), paths[form])
    options = {"per_channel": True, "activation_type": QuantType.QUInt8}
    quantize_static(paths["onnx"], paths["onnx int8"], OneFrame(frame), **options)
    network = openvino.Core().read_model(f"{paths['openvino']}/{name}.xml")
    quantised = nncf.quantize(network, nncf.Dataset([frame]), subset_size=1)
    shutil.copytree(paths["openvino"], paths["openvino int8"])
    openvino.save_model(quantised, f"{paths['openvino int8']}/{name}.xml", compress_to_fp16=False)
    return paths


if __name__ == "__main__":
    print(json.dumps(forms(sys.argv[1], (int(sys.argv[2]), int(sys.argv[3])))))

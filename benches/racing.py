"""Contenders that take turns in one process, and the peers' networks as such contenders."""

import json
import subprocess
import time
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from hullspot.runtime.backends.quiet import import_onnxruntime, import_openvino

THREADS = 2
PEERS = Path(__file__).with_name("peers")
PEER_PYTHON = Path(__file__).parents[1] / ".venv-peers/bin/python"
Name = TypeVar("Name", bound=Hashable)
Contenders = dict[Name, Callable[[], object]]


def race(contenders: Contenders, rounds: int = 8, calls: int = 8, warm_up: int = 28) -> dict[Name, list[float]]:
    """Each contender's 10th, 50th and 90th percentile, in ms."""
    seconds: dict[Name, list[float]] = {name: [] for name in contenders}
    for run in contenders.values():
        for _ in range(warm_up):
            run()
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(0.15)  # The last contender's threads spin for a while before they sleep.
            for call in range(-calls // 4 + 1, calls):
                start = time.perf_counter()
                run()
                seconds[name] += [time.perf_counter() - start] * (call >= 0)
    return {name: (1000 * np.percentile(values, [10, 50, 90])).round(2).tolist() for name, values in seconds.items()}


def peer_forms(name: str, size: tuple[int, ...], folder: Path) -> dict[str, str]:
    """The path of each exported form of a YOLO, for inputs of a height and width."""
    command = [PEER_PYTHON, PEERS / "yolo.py", name, *map(str, size)]
    return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def peer_networks(name: str, frame: np.ndarray, folder: Path) -> Contenders:
    """The network alone, in each form on each runtime that takes it."""
    blob, onnxruntime, core = cv2.dnn.blobFromImage(frame, 1 / 255), import_onnxruntime(), import_openvino().Core()
    options, contenders = onnxruntime.SessionOptions(), {}
    options.intra_op_num_threads = THREADS
    for form, path in peer_forms(name, frame.shape[:2], folder).items():
        if form.startswith("onnx"):
            session = onnxruntime.InferenceSession(path, options)
            contenders[f"{name}, {form} on ONNX Runtime"] = partial(session.run, None, {"images": blob})
        # OpenVINO takes bf16 by itself where the CPU has it.
        file = path if form.startswith("onnx") else f"{path}/{name}.xml"
        if form != "onnx":
            request = core.compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": THREADS}).create_infer_request()
            run = partial(request.infer, blob, share_inputs=True, share_outputs=True)
            contenders[f"{name}, {form} on OpenVINO"] = run
    return contenders

"""A whole 640 x 640 frame through hullspot, beside the networks alone of YOLO11n and YOLO26n.

    make peers && python -m benches.speed MODEL IMAGE

All contenders take turns in one process, on the same threads. Each peer's fastest form counts.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import hullspot
from benches.running import hardware
from hullspot.runtime.backends.choice import BACKENDS, open_backend
from hullspot.runtime.backends.quiet import import_onnxruntime, import_openvino
from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image

SIDE_PX, THREADS = 640, 2
_WARM_UP, _ROUNDS, _CALLS = 30, 10, 10
Contenders = dict[str, Callable[[], object]]


def ours(model: Path, frame: np.ndarray) -> Contenders:
    contenders: Contenders = {}
    for name in BACKENDS:
        detector = hullspot.Detector(model, scale=1, backend=name, threads=THREADS)
        contenders[f"hullspot, whole frame, {name}"] = partial(detector, frame)
        network = open_backend(name, model.read_bytes(), THREADS)
        contenders[f"hullspot, network alone, {name}"] = partial(network.run, frame[None])
    return contenders


def peers(python: Path, frame: np.ndarray, folder: Path) -> Contenders:
    cv2.imwrite(str(folder / "frame.png"), frame[..., ::-1])
    script = Path(__file__).with_name("export_peers.py")
    subprocess.run([python, script, folder, "frame.png"], check=True, stdout=subprocess.DEVNULL)
    blob, onnxruntime, core = cv2.dnn.blobFromImage(frame, 1 / 255), import_onnxruntime(), import_openvino().Core()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    contenders: Contenders = {}
    for path in sorted([*folder.glob("*.onnx"), *folder.glob("*.xml")]):
        # OpenVINO takes bf16 by itself where the CPU has it.
        request = core.compile_model(path, "CPU", {"INFERENCE_NUM_THREADS": THREADS}).create_infer_request()
        contenders[f"{path.stem}, openvino"] = partial(request.infer, blob, share_inputs=True, share_outputs=True)
        if path.suffix == ".onnx":
            session = onnxruntime.InferenceSession(path, options)
            contenders[f"{path.stem}, onnxruntime"] = partial(session.run, None, {"images": blob})
    return contenders


def race(contenders: Contenders) -> dict[str, np.ndarray]:
    """Each contender's 10th, 50th and 90th percentile, in ms."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for run in contenders.values():
        for _ in range(_WARM_UP):
            run()
    for _ in range(_ROUNDS):
        for name, run in contenders.items():
            time.sleep(0.15)  # The last contender's threads spin for a while before they sleep.
            run(), run(), run()
            for _ in range(_CALLS):
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
    return {name: 1000 * np.percentile(values, [10, 50, 90]) for name, values in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("image", type=Path, help="at least 640 x 640; its top left corner is the frame")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers/bin/python"))
    arguments = parser.parse_args()
    frame = read_all(open_image(arguments.image).raster)[:SIDE_PX, :SIDE_PX].copy()
    if frame.shape[:2] != (SIDE_PX, SIDE_PX):
        parser.error("the image is too small")
    with tempfile.TemporaryDirectory() as folder:
        times = race(ours(arguments.model, frame) | peers(arguments.peers.absolute(), frame, Path(folder)))
    detector = hullspot.Detector(arguments.model, scale=1)
    print(f"{hardware()}; {THREADS} threads; {len(detector(frame))} finds in the frame\n")
    print("| contender | median (ms) | p10 to p90 |\n|---|---|---|")
    for name, (low, median, high) in times.items():
        print(f"| {name} | {median:.1f} | {low:.1f} to {high:.1f} |")
    best = min((name for name in times if name.startswith("yolo")), key=lambda name: times[name][1])
    ratio = times[best][1] / times[f"hullspot, whole frame, {detector.backend}"][1]
    print(f"\nThe whole frame is {ratio:.2f}x as fast as the fastest peer's network alone ({best}).")


if __name__ == "__main__":
    main()

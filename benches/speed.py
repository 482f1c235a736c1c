"""The speed of every interface, beside the nano YOLOs. All sides of a comparison take turns, on the same threads.

    make peers && python -m benches.speed --data DIR [MEASURE ...]

Ours is the starter, deployed as `teach` deploys a model. Results go into benches/figures/speed.json.
"""

import argparse
import os
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

import hullspot
from benches.figures import record
from benches.paper_speed import full_size, with_supports
from benches.racing import PEER_PYTHON, PEERS, THREADS, peer_forms, peer_networks, race
from benches.running import run_hullspot
from hullspot.bench.run import bench
from hullspot.core.metadata import ClassInfo
from hullspot.export.deploy import deploy
from hullspot.labels.reading import read_labels
from hullspot.runtime.backends.choice import BACKENDS, choose_backend, open_backend
from hullspot.runtime.model_file import read_model
from hullspot.runtime.sources.frame import read_all
from hullspot.train.checkpoint import STARTER, Checkpoint

SIDE_PX, NANOS = 640, ("yolo11n", "yolo26n")
SIZES = {"320 x 320": (320, 320), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
_BOATS_ACROSS, _BOAT_PITCH_PX = 45, 32
_MIXED_SIZES = "nwpu/positive image set"


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path

    def pictures(self, name: str) -> list[np.ndarray]:
        return [read_all(image.open()) for image in read_labels(self.data / f"tasks/{name}.json", self.data).images]

    @cached_property
    def frame(self) -> np.ndarray:
        """The test image with the most ships."""
        images = read_labels(self.data / "tasks/nwpu/test.json", self.data).images
        busiest = max(images, key=lambda image: sum(label.name == "ship" for label in image.labels))
        return cv2.resize(read_all(busiest.open()), (SIDE_PX, SIDE_PX))

    def model(self, classes: int = 1) -> Path:
        """The first class is `ship`, and the others are the starter's, as often as needed."""
        if not (path := self.work / f"classes-{classes}.onnx").exists():
            starter = Checkpoint.load(STARTER)
            chosen = (starter.info.names.index("ship") + np.arange(classes)) % len(starter.info.classes)
            starter.model.know(starter.model.vectors[chosen])
            named = tuple(ClassInfo(f"class {number}", 0.4, True, (20, 100)) for number in range(classes))
            tiles = np.stack([picture[:224, :224] for picture in self.pictures("nwpu/val")[:32]])
            path.write_bytes(deploy(starter.model, tiles).graph(replace(starter.info, classes=named, scale=1.0)))
        return path

    def jpegs(self, count: int) -> Path:
        """A folder of NWPU's images at 640 x 640, as often as needed."""
        if not (folder := self.work / f"jpegs-{count}").exists():
            folder.mkdir()
            files = sorted((self.data / _MIXED_SIZES).iterdir())
            for number, file in enumerate(islice(cycle(files), count)):
                cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(cv2.imread(str(file)), (SIDE_PX, SIDE_PX)))
        return folder

    def detecting(self, frame: np.ndarray, classes: int = 1, **options: object) -> partial:
        return partial(hullspot.Detector(self.model(classes), threads=THREADS, **options), frame)


def versus(times: dict[str, list[float]], ours: str = "ours") -> dict[str, object]:
    """Ours, and the fastest of the others."""
    peer = min((name for name in times if not name.startswith("ours")), key=lambda name: times[name][1])
    return {"ours": times[ours], "other": times[peer], "name": peer, "all": times}


def whole_frame(bench: Bench) -> dict[str, object]:
    network = open_backend(choose_backend("auto"), bench.model().read_bytes(), THREADS)
    ours = {"ours": bench.detecting(bench.frame), "ours, network": partial(network.run, bench.frame[None])}
    peers = (peer_networks(name, bench.frame, bench.work) for name in NANOS)
    return versus(race(ours | {name: run for each in peers for name, run in each.items()}))


def predict(bench: Bench) -> dict[str, object]:
    np.save(frame := bench.work / "frame.npy", bench.frame)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"YOLO_VERBOSE": "false"}}
    with subprocess.Popen([PEER_PYTHON, PEERS / "predict.py", frame], text=True, **pipes) as peer:

        def call(path: str) -> None:
            print(path, file=peer.stdin, flush=True)
            if peer.stdout.readline() != "\n":
                raise SystemExit("the peer failed")

        forms = {name: peer_forms(name, (SIDE_PX, SIDE_PX), bench.work) for name in NANOS}
        peers = {f"{name}, {form}": partial(call, path) for name in NANOS for form, path in forms[name].items()}
        return versus(race({"ours": bench.detecting(bench.frame)} | peers, rounds=5, warm_up=25))


def folder(bench: Bench) -> dict[str, object]:
    images = bench.jpegs(500)
    quiet = os.environ | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "CI": "true"}
    contenders = {"ours": partial(run_hullspot, "detect", bench.model(), images, "-o", "found.jsonl")}
    for name in NANOS:
        model = peer_forms(name, (SIDE_PX, SIDE_PX), bench.work)["openvino int8"]
        command = [
            PEER_PYTHON.with_name("yolo"),
            "detect",
            "predict",
            f"model={model}",
            f"source={images}",
            "save=False",
        ]
        contenders[f"{name}, openvino int8"] = partial(subprocess.run, command, env=quiet, cwd=bench.work, check=True)
    return versus(race(contenders, rounds=3, calls=1, warm_up=1))


def context(bench: Bench) -> dict[str, object]:
    ours = bench.detecting(tile := bench.frame[:512, :512].copy())
    race({"ours": ours}, rounds=1)
    unfolded = partial(with_supports, *full_size("context", 1), tile[None])
    return versus(race({"ours": ours, "one class": unfolded}, rounds=3, calls=4, warm_up=1))


def outside(work: Bench) -> dict[str, object]:
    cv2.imwrite(str(file := work.work / "frame.png"), work.frame[..., ::-1])
    timings = bench(hullspot.Detector(work.model(), threads=THREADS), str(file))
    return {
        **{stage: timings.stages_ms[stage]["p50"] for stage in ("network", "tiles and boxes")},
        "finds": timings.finds,
    }


def classes(bench: Bench) -> dict[str, object]:
    return versus(race({"ours": bench.detecting(bench.frame, 20), "one class": bench.detecting(bench.frame)}, 16))


def boats(bench: Bench) -> dict[str, object]:
    """One real boat, 22 px long, over and over on its own water."""
    images = read_labels(bench.data / "tasks/optical/test.json", bench.data).images
    image = next(one for one in images if len(one.labels) == 1 and 60 < one.labels[0].length_px < 90)
    pixels, side = read_all(image.open()), round(image.labels[0].length_px * _BOAT_PITCH_PX / 22)
    centre = image.labels[0].xyxy.reshape(2, 2).mean(0).tolist()
    cells = (cv2.getRectSubPix(pixels, (side, side), centre), pixels[:side, :side])
    full, empty = (
        np.tile(cv2.resize(cell, (_BOAT_PITCH_PX,) * 2), (_BOATS_ACROSS, _BOATS_ACROSS, 1)) for cell in cells
    )
    contenders = {name: bench.detecting(frame, min_score=0.2) for name, frame in (("ours", full), ("empty sea", empty))}
    return versus(race(contenders, 5)) | {"finds": [len(run()) for run in contenders.values()]}


def start(bench: Bench) -> dict[str, object]:
    """The whole process, for one image. The first run of a model has to compile it."""
    cv2.imwrite(str(file := bench.work / "frame.jpg"), bench.frame[..., ::-1])
    detect = partial(run_hullspot, "detect", bench.model(), file)
    contenders = {"again": detect, "first": partial(detect, fresh_cache=True), "help": partial(run_hullspot, "--help")}
    return race(contenders, rounds=7, calls=1, warm_up=1)


def sizes(bench: Bench) -> dict[str, object]:
    frames = {name: cv2.resize(bench.frame, size) for name, size in SIZES.items()}
    each = {name: {one: bench.detecting(frame, backend=one) for one in BACKENDS} for name, frame in frames.items()}
    return {
        name: race(contenders, rounds=3, calls=4, warm_up=25 if name in list(SIZES)[:2] else 13)
        for name, contenders in each.items()
    }


def commands(bench: Bench) -> dict[str, object]:
    """The seconds and the peak memory of one run of each, as a whole process."""
    tasks, images, ships = bench.data / "tasks/nwpu", ("--images", bench.data), bench.work / "ships.onnx"
    shots = (tasks / "shots_k10_d0.json", *images, "--background", tasks / "base_clean.json")
    folders = {"5,000 JPEGs of 640 x 640": bench.jpegs(5000), "650 JPEGs of mixed sizes": bench.data / _MIXED_SIZES}
    each = {
        **{
            f"`detect`, {name}, {backend}": ("detect", bench.model(), path, "--backend", backend, "-o", "found.jsonl")
            for name, path in folders.items()
            for backend in BACKENDS
        },
        "`teach --quick`, NWPU's 10 shots with `--background`": ("teach", *shots, "--quick", "-o", ships),
        "`teach`, the same": ("teach", *shots, "-o", ships),
        "`eval --report`, that model on 163 images": (
            "eval",
            ships,
            tasks / "test.json",
            *images,
            "--report",
            "r.html",
        ),
        "`export` to FP16 ONNX": ("export", ships, "-o", "half.onnx"),
        "`info`": ("info", ships),
    }
    runs = {name: run_hullspot(*arguments) for name, arguments in each.items()}
    return {name: [round(run.seconds, 2), round(run.peak_mb)] for name, run in runs.items()}


def precise(bench: Bench, model: Path) -> dict[str, object]:
    """A pass over NWPU's test images, against as many frames of the same area through YOLO11s's network alone."""
    pictures, detector = bench.pictures("nwpu/test"), hullspot.Detector(model, threads=THREADS)
    side = read_model(model).info.scale * np.mean([picture.size / 3 for picture in pictures]) ** 0.5
    networks = peer_networks("yolo11s", cv2.resize(bench.frame, (32 * round(side / 32),) * 2), bench.work)
    fastest = versus(race(networks, rounds=2, calls=4, warm_up=2) | {"ours": []})["name"]
    contenders = {
        "ours": lambda: list(map(detector, pictures)),
        fastest: lambda: [networks[fastest]() for _ in pictures],
    }
    times = race(contenders, rounds=2, calls=1, warm_up=0)
    return versus({name: [round(ms / len(pictures), 2) for ms in each] for name, each in times.items()})


def main() -> None:
    every = (whole_frame, predict, folder, context, outside, classes, boats, start, sizes, commands)
    measures = {one.__name__: one for one in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(measures))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--precise", type=Path, help="time only this model, taught with --precise on NWPU")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="keeps the exported models")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.precise:
        measures = {"precise": partial(precise, model=arguments.precise)}
    for name in arguments.measures or measures:
        record("speed", name, measures[name](Bench(arguments.data.resolve(), arguments.work.resolve())))


if __name__ == "__main__":
    main()

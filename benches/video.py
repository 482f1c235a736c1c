"""Speed, lag and memory of video runs, on made clips of real hulls moving over real water.

    python -m benches.video speed|peer|lag|memory MODEL --data DIR

MODEL is taught from the `ship_types` task. `peer` needs `make peers`, and `lag` needs mediamtx.
"""

import argparse
import contextlib
import io
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

import hullspot
from benches.clips import LIKE_A_CAMERA, sail_past, write_clip
from benches.racing import PEER_PYTHON, PEERS, race
from benches.running import run_hullspot
from benches.serving import Server, camera
from hullspot.bench.hardware import hardware
from hullspot.labels.reading import read_labels
from hullspot.runtime.backends.padding import network_side
from hullspot.runtime.batches import Summary
from hullspot.runtime.video.run import detect_videos

HD, FULL_HD = (1280, 720), (1920, 1080)
_WARM_LAPS = 10


def made_clip(options: argparse.Namespace, size: tuple[int, int], name: str = "file.mp4", **x264: str) -> Path:
    """The same view at every size, so that the hulls have their taught size in a network 640 px wide."""
    if (path := options.folder / f"{size[1]}p-{options.frames}-{name}").exists():
        return path
    scenes = list(read_labels(options.data / "tasks/ship_types/test.json", options.data).images)
    frames = (cv2.resize(frame, size) for frame, _ in sail_past(scenes, HD, options.frames, shake_px=1, seed=0))
    return write_clip(path, frames, **x264)


def frame_ms(frames: int, *contenders: Callable[[], object]) -> list[float]:
    """Each one's median of three turns, over so many frames."""
    times = race(dict(enumerate(contenders)), rounds=3, calls=1, warm_up=0)
    return [median_ms / frames for _, median_ms, _ in times.values()]


def decode(clip: Path) -> None:
    """On all cores, and without the conversion to RGB."""
    with av.open(str(clip)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def detector_alone(detector: hullspot.Detector, clip: Path, count: int) -> Callable[[], object]:
    frames = [frame.pixels for frame, _ in itertools.islice(detector.stream(clip), 0, 60, 3)]
    return lambda: [detector(frames[index % len(frames)]) for index in range(count)]


def whole_run(detector: hullspot.Detector, clip: Path, *suffixes: str) -> Callable[[], object]:
    def run() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            outputs = [str(clip.with_name(f"found{suffix}")) for suffix in suffixes]
            if detect_videos(detector, [str(clip)], outputs, Summary()):
                raise SystemExit("the run failed")

    return run


def speed(options: argparse.Namespace) -> None:
    print("| clip | network | decoding | detector | run | run / sum | with .mp4 |\n|---|---|---|---|---|---|---|")
    for size in (HD, FULL_HD):
        clip, detector = made_clip(options, size), hullspot.Detector(options.model, scale=options.network / size[0])
        runs = whole_run(detector, clip, ".jsonl"), whole_run(detector, clip, ".jsonl", ".mp4")
        parts = partial(decode, clip), detector_alone(detector, clip, options.frames)
        decoding, alone, run, drawn = frame_ms(options.frames, *parts, *runs)
        times = f"{decoding:.2f} | {alone:.2f} | {run:.2f} | {run / (decoding + alone):.2f} | {drawn:.2f}"
        print(f"| {size[1]}p | {options.network} px | {times} |", flush=True)


def peer(options: argparse.Namespace) -> None:
    clip, scale = made_clip(options, HD), options.network / HD[0]
    sides = [str(network_side(round(side * scale))) for side in HD[::-1]]
    command = [PEER_PYTHON, PEERS / "track.py", clip, *sides]
    rates = json.loads(subprocess.check_output(command, cwd=options.folder).splitlines()[-1])
    ours = 1000 / frame_ms(options.frames, whole_run(hullspot.Detector(options.model, scale=scale), clip, ".jsonl"))[0]
    for name, rate in rates.items():
        print(f"YOLO11n track, {name}: {rate:.1f} FPS")
    print(f"hullspot: {ours:.1f} FPS at {' x '.join(sides[::-1])} px, {ours / max(rates.values()):.2f}x the fastest")
    whole = run_hullspot("detect", options.model.absolute(), clip, "--scale", scale, "-o", "found.jsonl")
    print(f"The command, with its start: {whole.seconds:.2f} s for {options.frames} frames, {whole.peak_mb:.0f} MB")


def lag(options: argparse.Namespace) -> None:
    clip = made_clip(options, HD, "camera.mp4", **LIKE_A_CAMERA)
    detector = hullspot.Detector(options.model, scale=options.network / HD[0])
    alone_ms = frame_ms(50, detector_alone(detector, clip, 50))[0]
    rows = []
    with Server(options.folder) as server, camera(clip, server.url("mast"), rate=2000 / alone_ms):
        for frame, _ in detector.stream(server.url("mast")):
            now = time.monotonic()
            rows.append((frame.time_s, 1000 * (now - frame.decoded_at), 1000 * (now - frame.time_s)))
            if frame.time_s > options.seconds:
                break
    print(f"The detector alone takes {alone_ms:.1f} ms a frame. The camera sends {2000 / alone_ms:.0f} FPS.")
    print(f"{len(rows)} results, {frame.dropped} frames dropped.\n")
    print("| quarter | median lag (ms) | p99 | most | delay gained since the first (ms) |\n|---|---|---|---|---|")
    quarters = np.array_split(np.array([row for row in rows if row[0] > 2]), 4)
    for number, quarter in enumerate(quarters, 1):
        lags = " | ".join(f"{value:.1f}" for value in np.percentile(quarter[:, 1], [50, 99, 100]))
        print(f"| {number} | {lags} | {np.median(quarter[:, 2]) - np.median(quarters[0][:, 2]):+.1f} |")


def memory(options: argparse.Namespace) -> None:
    """The command, fed a small clip over and over, with every kind of output. Each new lap brings new tracks."""
    size = (96, 64)
    lap, found = made_clip(options, size, "lap.ts").read_bytes(), Path(tempfile.mkdtemp(dir=options.folder), "a.jsonl")
    outputs = [part for kind in (".jsonl", ".csv", ".txt", ".mp4") for part in ("-o", found.with_suffix(kind))]
    command = [sys.executable, "-m", "hullspot", "detect", options.model, "-", "--scale", "1", "--min-score", "0.25"]
    megabytes = []
    with subprocess.Popen([*command, *outputs], stdin=subprocess.PIPE) as process:
        for number in range(options.laps):
            process.stdin.write(lap)
            megabytes.append(psutil.Process(process.pid).memory_info().rss / 2**20)
            if number % 30 == _WARM_LAPS:
                print(f"{number * options.frames} frames: {megabytes[-1]:.1f} MB", flush=True)
    warm = megabytes[min(_WARM_LAPS, options.laps - 1)]
    with found.open() as lines:
        count = sum(1 for _ in lines)
    print(f"{count} frames: {warm:.1f} MB after warm-up, and {megabytes[-1]:.1f} MB at the end.")
    print(f"The most was {max(megabytes):.1f} MB: {max(megabytes) / warm - 1:+.1%}.")


def main() -> None:
    benches = {bench.__name__: bench for bench in (speed, peer, lag, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", choices=benches)
    parser.add_argument("model", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--folder", type=Path, help="keeps the clips and the peer's exports for the next run")
    parser.add_argument("--network", type=int, default=640, help="the width at which frames are searched")
    parser.add_argument("--seconds", type=float, default=30, help="of the lag bench")
    parser.add_argument("--frames", type=int, default=300, help="of each clip")
    parser.add_argument("--laps", type=int, default=344, help="of the clip, in the memory bench")
    options = parser.parse_args()
    print(f"{hardware()}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        options.folder = (options.folder or Path(folder)).absolute()
        options.folder.mkdir(parents=True, exist_ok=True)
        benches[options.bench](options)


if __name__ == "__main__":
    main()

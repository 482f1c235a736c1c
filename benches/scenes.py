"""Time and memory of `detect` on large scenes.

    python -m benches.scenes MODEL --data DIR [overhead] [area] [cluster] [sahi]

overhead  the whole command, beside reading the file alone and running the network alone on the same tiles
area      a scene of ten times the area (9.7 GB on disk)
cluster   one process beside --cluster local
sahi      an 8-bit scene beside SAHI with YOLO11n; needs `make peers`

The scenes are made once, in --work. Without a part, that is all it does.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import rasterio

import hullspot
from benches.mosaics import SIDE_PX, ports, write_mosaic
from benches.racing import PEER_PYTHON, PEERS
from benches.running import Run, run_hullspot
from hullspot.bench.hardware import hardware
from hullspot.runtime.backends.choice import open_backend
from hullspot.runtime.backends.padding import pad_tile
from hullspot.runtime.tiling import TILE_PX, overlap_for


def whole(model: Path, scene: Path, scale: float | None, *options: str) -> tuple[Run, int]:
    """The command, from its start to its GeoJSON, and the number of finds."""
    output = scene.with_suffix(".geojson")
    run = run_hullspot("detect", model, scene, *["--scale", scale] * bool(scale), *options, "-o", output)
    return run, len(json.loads(output.read_text())["features"])


def reading_s(scene: Path) -> float:
    """The three bands that the model uses, each block once."""
    start = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(scene) as dataset:
        for _, window in dataset.block_windows():
            dataset.read((3, 2, 1), window=window)
    return time.perf_counter() - start


def network_s(model: Path, scene: Path, scale: float | None) -> tuple[float, int]:
    """For as many tiles as the scene has. They are all of one size, and their content does not change the time."""
    detector = hullspot.Detector(model, scale=scale)
    raster = detector.open(scene).raster
    plan = detector.pipeline.plan(raster)
    tiles = [pad_tile(raster.read(window, *window.scaled_size(plan.scale)))[None] for window in plan.windows[:8]]
    network = open_backend(detector.backend, model.read_bytes())
    start = time.perf_counter()
    for index in range(len(plan.windows)):
        network.run(tiles[index % len(tiles)])
    return time.perf_counter() - start, len(plan.windows)


def overhead(model: Path, scenes: dict[str, Path], scale: float | None) -> None:
    network, tiles = network_s(model, scenes["plain"], scale)
    print(f"{tiles} tiles\n\n| scene | finds | reading (s) | network (s) | whole (s) | ratio | peak (MB) |")
    print("|---" * 7 + "|")
    for name in ("deflate", "plain"):
        reading, (run, finds) = reading_s(scenes[name]), whole(model, scenes[name], scale)
        print(
            f"| {name} | {finds} | {reading:.1f} | {network:.1f} "
            f"| {run.seconds:.1f} | {run.seconds / (reading + network):.2f} | {run.peak_mb:.0f} |",
            flush=True,
        )


def area(model: Path, scenes: dict[str, Path], scale: float | None) -> None:
    print("| scene | finds | whole (s) | peak (MB) |\n|---|---|---|---|")
    for name in ("plain", "tenfold"):
        run, finds = whole(model, scenes[name], scale)
        print(f"| {name} | {finds} | {run.seconds:.1f} | {run.peak_mb:.0f} |", flush=True)


def cluster(model: Path, scenes: dict[str, Path], scale: float | None) -> None:
    results = []
    for options in ((), ("--cluster", "local")):
        run, finds = whole(model, scenes["deflate"], scale, *options)
        results.append(scenes["deflate"].with_suffix(".geojson").read_bytes())
        print(f"{' '.join(options) or 'one process'}: {run.seconds:.1f} s, {finds} finds")
    print("The outputs are", "the same bytes." if results[0] == results[1] else "NOT the same.")


def sahi(model: Path, scene: Path, export_only: bool = False) -> None:
    """Both read the file, at scale 1 and with the same overlap. Neither's start or model loading is counted."""
    detector = hullspot.Detector(model, scale=1)
    overlap_px = overlap_for(detector.info.longest_px, TILE_PX)
    script = [PEER_PYTHON, PEERS / "sliced.py", scene.parent / "peers"]
    answer = subprocess.check_output([*script, *([] if export_only else [scene, str(overlap_px)])], text=True)
    if export_only:
        return
    peer, times = json.loads(answer.splitlines()[-1]), []
    for _ in range(2):
        start = time.perf_counter()
        finds = len(detector(scene))
        times.append(time.perf_counter() - start)
    print("| SAHI's form | on a ninth of the scene (s) |\n|---|---|")
    for name, seconds in peer["trials"].items():
        print(f"| {name} | {seconds:.2f} |")
    print(f"\nWhole scene, the faster of two runs: SAHI ({peer['best']}) {peer['seconds']:.1f} s with no finds,")
    print(f"hullspot {min(times):.1f} s with {finds}: {peer['seconds'] / min(times):.2f}x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--scale", type=float, help="in place of the model's; sahi always runs at 1")
    parser.add_argument("--side", type=int, default=SIDE_PX)
    parser.add_argument("--work", type=Path, default=Path("runs/scenes"))
    arguments = parser.parse_intermixed_args()
    model, side, work = arguments.model.resolve(), arguments.side, arguments.work.resolve() / str(arguments.side)
    strip = ports(arguments.data)
    scenes = {
        "plain": write_mosaic(work / "plain.tif", strip, side),
        "deflate": write_mosaic(work / "deflate.tif", strip, side, "deflate"),
        "8-bit": write_mosaic(work / "8-bit.tif", ports(arguments.data, eight_bit=True), side),
    }
    if "area" in arguments.parts or not arguments.parts:
        scenes["tenfold"] = write_mosaic(work / "tenfold.tif", strip, round(side * 10**0.5))
    if not arguments.parts and PEER_PYTHON.exists():
        sahi(model, scenes["8-bit"], export_only=True)
    print(f"{hardware()}; {side} x {side} px")
    for part in arguments.parts:
        print()
        if part == "sahi":
            sahi(model, scenes["8-bit"])
        else:
            {"overhead": overhead, "area": area, "cluster": cluster}[part](model, scenes, arguments.scale)


if __name__ == "__main__":
    main()

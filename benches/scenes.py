"""Time and memory of `detect` on large scenes.

    python -m benches.scenes MODEL PART... --data DIR

overhead  the whole command, beside reading the file alone and running the network alone on the same tiles
area      a scene of ten times the area (9.7 GB on disk)
cluster   one process beside --cluster local
sahi      an 8-bit scene beside SAHI with YOLO11n; needs `make peers`

All run at scale 1. The scenes and the peer's exports are made once, in --work.
"""

import argparse
import json
import subprocess
import time
import timeit
from pathlib import Path

import rasterio

import hullspot
from benches.mosaics import SIDE_PX, Mosaics
from benches.racing import PEER_PYTHON, PEERS
from benches.running import Run, run_hullspot
from hullspot.bench.hardware import hardware
from hullspot.runtime.backends.choice import open_backend
from hullspot.runtime.backends.padding import pad_tile
from hullspot.runtime.tiling import TILE_PX, overlap_for


def whole(model: Path, scene: Path, *options: str) -> tuple[Run, list[object]]:
    """The command, from its start to its GeoJSON, and the features in that."""
    output = scene.with_suffix(".geojson")
    run = run_hullspot("detect", model, scene, "--scale", 1, *options, "-o", output)
    return run, json.loads(output.read_text())["features"]


def reading_s(scene: Path) -> float:
    """The three bands that the model uses, each block once."""
    start = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(scene) as dataset:
        for _, window in dataset.block_windows():
            dataset.read((3, 2, 1), window=window)
    return time.perf_counter() - start


def network_s(model: Path, scene: Path) -> tuple[float, int]:
    """For as many tiles as the scene has. They are all of one size, and their content does not change the time."""
    detector = hullspot.Detector(model, scale=1)
    raster = detector.open(scene).raster
    windows = detector.pipeline.plan(raster).windows
    tiles = [pad_tile(raster.read(window, window.width, window.height))[None] for window in windows[:8]]
    network = open_backend(detector.backend, model.read_bytes())
    start = time.perf_counter()
    for index in range(len(windows)):
        network.run(tiles[index % len(tiles)])
    return time.perf_counter() - start, len(windows)


def overhead(model: Path, mosaics: Mosaics) -> None:
    scenes = {"deflated": mosaics.scene(compress="deflate"), "uncompressed": mosaics.scene()}
    network, tiles = network_s(model, scenes["uncompressed"])
    print(f"{tiles} tiles\n\n| scene | finds | reading (s) | network (s) | whole (s) | ratio | peak (MB) |")
    print("|---" * 7 + "|")
    for name, scene in scenes.items():
        reading, (run, finds) = reading_s(scene), whole(model, scene)
        print(
            f"| {name} | {len(finds)} | {reading:.1f} | {network:.1f} "
            f"| {run.seconds:.1f} | {run.seconds / (reading + network):.2f} | {run.peak_mb:.0f} |",
            flush=True,
        )


def area(model: Path, mosaics: Mosaics) -> None:
    print("| area | finds | whole (s) | peak (MB) |\n|---|---|---|---|")
    for times in (1, 10):
        run, finds = whole(model, mosaics.scene(areas=times))
        print(f"| {times}x | {len(finds)} | {run.seconds:.1f} | {run.peak_mb:.0f} |", flush=True)


def cluster(model: Path, mosaics: Mosaics) -> None:
    scene = mosaics.scene(compress="deflate")
    (alone, finds), (spread, spread_finds) = whole(model, scene), whole(model, scene, "--cluster", "local")
    print(f"One process: {alone.seconds:.1f} s, {len(finds)} finds.")
    print(f"--cluster local: {spread.seconds:.1f} s, {'the same' if spread_finds == finds else 'OTHER'} finds.")


def sahi(model: Path, mosaics: Mosaics) -> None:
    """Both read the file, and have the same overlap. Neither's start or model loading is counted."""
    scene, detector = mosaics.scene(eight_bit=True), hullspot.Detector(model, scale=1)
    command = [PEER_PYTHON, PEERS / "sliced.py", scene, str(overlap_for(detector.info.longest_px, TILE_PX))]
    peer = json.loads(subprocess.check_output(command, cwd=mosaics.folder).splitlines()[-1])
    ours_s = min(timeit.repeat(lambda: detector(scene), number=1, repeat=2))
    print("| SAHI's form | on a ninth of the scene (s) |\n|---|---|")
    for name, seconds in peer["trials"].items():
        print(f"| {name} | {seconds:.2f} |")
    print(f"\nWhole scene, the faster of two runs: SAHI ({peer['best']}) {peer['seconds']:.1f} s,")
    print(f"hullspot {ours_s:.1f} s: {peer['seconds'] / ours_s:.2f}x.")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, area, cluster, sahi)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts, metavar="PART")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--side", type=int, default=SIDE_PX)
    parser.add_argument("--work", type=Path, default=Path("runs/scenes"))
    arguments = parser.parse_args()
    mosaics = Mosaics(arguments.data, arguments.work.resolve(), arguments.side)
    print(f"{hardware()}; {arguments.side} x {arguments.side} px")
    for name in arguments.parts:
        print(flush=True)
        parts[name](arguments.model.resolve(), mosaics)


if __name__ == "__main__":
    main()

"""The time and peak memory of `hullspot detect` on folders of growing size.

python -m benches.folder MODEL IMAGES
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benches.running import run_hullspot
from hullspot.bench.hardware import hardware
from hullspot.runtime.backends.choice import BACKENDS
from hullspot.runtime.sources.folders import list_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, help="a folder, whose images are repeated as often as needed")
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 650, 2000])
    arguments = parser.parse_args()
    print(f"{hardware()}\n\n| backend | images | seconds | peak memory (MB) |\n|---|---|---|---|")
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            for number, image in enumerate(islice(cycle(list_images(arguments.images.resolve())), count)):
                Path(folder, f"{number}{image.suffix}").symlink_to(image)
            for backend in BACKENDS:
                run = run_hullspot("detect", arguments.model.resolve(), folder, "--backend", backend, "-o", "f.jsonl")
                print(f"| {backend} | {count} | {run.seconds:.2f} | {run.peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()

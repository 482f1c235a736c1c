"""The time and memory of reading many boxes, in each format.

python -m benches.label_loading [FORMAT ...] [--boxes 20000 200000]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benches import label_formats
from benches.label_formats import NAMES, Box
from hullspot.bench.hardware import hardware

_PER_IMAGE = 100
_WRITERS = {write.__name__: write for write in (*label_formats.UPRIGHT, *label_formats.ORIENTED)}
_READ = """
import sys, time
from pathlib import Path
from hullspot.labels.reading import read_labels
start = time.perf_counter()
labels = read_labels(Path(sys.argv[1]), Path(sys.argv[2]))
seconds = time.perf_counter() - start
peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(len(list(labels.examples())), seconds, peak_kb)
"""


def write_set(folder: Path, boxes: int, formats: list[str]) -> None:
    """What is there already is kept."""
    rng, stems = np.random.default_rng(0), [f"scene{number}" for number in range(boxes // _PER_IMAGE)]
    numbers = rng.uniform((50, 50, 30, 8, 0), (590, 430, 80, 20, 180), (len(stems), _PER_IMAGE, 5)).round(1).tolist()
    shots = {stem: [Box(NAMES[0], *row) for row in rows] for stem, rows in zip(stems, numbers, strict=True)}
    if not (folder / "images").exists():
        label_formats.write_scenes(folder / "images", stems)
    for name in formats:
        if not (folder / name).exists():
            _WRITERS[name](folder, shots)


def measure(folder: Path, boxes: int, name: str) -> str:
    count, seconds, peak_kb = subprocess.check_output(
        [sys.executable, "-c", _READ, folder / name, folder / "images"]
    ).split()
    if int(count) != boxes:
        raise SystemExit(f"{name} gave {count.decode()} of {boxes} boxes")
    return f"{float(seconds):.2f} s, {int(peak_kb) / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(_WRITERS), metavar="FORMAT", help=", ".join(_WRITERS))
    parser.add_argument("--boxes", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--work", type=Path, help="keeps the label files for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {boxes: Path(arguments.work or scratch, str(boxes)) for boxes in arguments.boxes}
        for boxes, folder in folders.items():
            write_set(folder, boxes, arguments.formats)
        print(f"{hardware()}\n\n| format | {' | '.join(f'{boxes:,} boxes' for boxes in folders)} |")
        print("|---" * (len(folders) + 1) + "|")
        for name in arguments.formats:
            print(f"| {name} | {' | '.join(measure(f, boxes, name) for boxes, f in folders.items())} |", flush=True)


if __name__ == "__main__":
    main()

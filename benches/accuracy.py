"""Accuracy on the few-shot tasks, through the CLI and the exported INT8 model.

    python -m benches.accuracy --data DIR [ROW ...] [--split val --draws 0]

Results are kept in --work, under the commit, and a row that is there is not run again.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

import hullspot
from benches.running import hardware, run_hullspot
from hullspot.export.pairs import without_pairs
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.frame import read_all


@dataclass(frozen=True)
class Row:
    task: str
    shots: str  # the label file, with {draw} in its name
    background: str | None = None
    options: tuple[str, ...] = ()
    oriented: bool = False


_DEFAULT = {
    "nwpu-10": Row("nwpu", "shots_k10_d{draw}", "base_clean"),
    "nwpu-5": Row("nwpu", "shots_k5_d{draw}", "base_clean"),
    "nwpu-3": Row("nwpu", "shots_k3_d{draw}", "base_clean"),
    "nwpu-10-alone": Row("nwpu", "shots_k10_d{draw}"),
    "sar-5": Row("sar", "shots_k5_d{draw}"),
    "sentinel2-10": Row("sentinel2", "shots_k10_d{draw}"),
    "ship-types-5": Row("ship_types", "shots_k5_d{draw}", oriented=True),
}
ROWS = {
    **_DEFAULT,
    **{f"{name}-quick": replace(row, options=("--quick",)) for name, row in _DEFAULT.items()},
    # The starter's own network, with class weights fitted to its training labels. The draws differ in their seed.
    "starter-nwpu-base": Row("nwpu", "base", options=("--quick", "--exhaustive")),
    "starter-optical": Row("optical", "train", options=("--quick", "--exhaustive")),
}


def measure(row: Row, draw: int, split: str, data: Path, model: Path) -> dict[str, float]:
    tasks = data / "tasks" / row.task
    background = ("--background", tasks / f"{row.background}.json") if row.background else ()
    shots = tasks / f"{row.shots.format(draw=draw)}.json"
    teaching = run_hullspot("teach", shots, "--images", data, *background, *row.options, "--seed", draw, "-o", model)
    print(teaching.stdout, file=sys.stderr)
    onnx.save(without_pairs(onnx.load(model)), float_model := model.with_suffix(".float.onnx"))
    labels = tasks / f"{split}.json"
    int8, fp32 = (score(each, labels, data, row.oriented) for each in (model, float_model))
    return {
        "ap": int8["ap"],
        "ap07": int8["ap07"],
        "int8_cost": fp32["ap"] - int8["ap"],
        "image_ms": image_ms(model, labels, data),
        "teach_s": teaching.seconds,
        "teach_mb": teaching.peak_mb,
    }


def score(model: Path, labels: Path, data: Path, oriented: bool) -> dict[str, float]:
    """By the independent scorer that lies beside the data."""
    found, images = model.with_suffix(".jsonl"), [image.path for image in read_labels(labels, data).images]
    run_hullspot("detect", model, *images, "--min-score", 0.001, "-o", found)
    classes = ",".join(one["name"] for one in json.loads(run_hullspot("info", model, "--json").stdout)["classes"])
    scorer = [sys.executable, data.parent / "score.py", labels, found, "--classes", classes, *["--oriented"] * oriented]
    return json.loads(subprocess.check_output(scorer))


def image_ms(model: Path, labels: Path, data: Path) -> float:
    """The mean time from array to detections, at the default thresholds, with each image seen once."""
    detector, seconds = hullspot.Detector(model, threads=2), []
    for image in read_labels(labels, data).images:
        pixels = read_all(image.open())
        start = time.perf_counter()
        detector(pixels)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.mean(seconds)


def summary(name: str, draws: list[dict[str, float]]) -> str:
    each = {key: [draw[key] for draw in draws] for key in draws[0]}
    mean = {key: statistics.mean(values) for key, values in each.items()}
    return (
        f"| `{name}` | {mean['ap']:.3f} | {min(each['ap']):.3f} to {max(each['ap']):.3f} | {mean['ap07']:.3f} "
        f"| {mean['int8_cost']:+.3f} | {mean['image_ms']:.0f} "
        f"| {max(each['teach_s']):.0f} | {max(each['teach_mb']):.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--work", type=Path, default=Path("runs/accuracy"))
    arguments = parser.parse_args()
    print(f"{hardware()}; split: {arguments.split}; draws: {arguments.draws}\n")
    print("| row | AP50 | range | 11-point | INT8 cost | ms per image | teach (s) | teach (MB) |\n" + "|---" * 8 + "|")
    work = (
        arguments.work.resolve()
        / subprocess.check_output(["git", "describe", "--always", "--dirty"], text=True).strip()
    )
    for name in arguments.rows:
        if not (arguments.data / "tasks" / ROWS[name].task / f"{arguments.split}.json").exists():
            print(f"{name} has no {arguments.split} split.", file=sys.stderr)
            continue
        draws = []
        for draw in arguments.draws:
            record = work / f"{name}-{arguments.split}-{draw}.json"
            if not record.exists():
                figures = measure(
                    ROWS[name], draw, arguments.split, arguments.data.resolve(), record.with_suffix(".onnx")
                )
                record.write_text(json.dumps(figures))
            draws.append(json.loads(record.read_text()))
        print(summary(name, draws), flush=True)


if __name__ == "__main__":
    main()

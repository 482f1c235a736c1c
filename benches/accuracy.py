"""Accuracy on the few-shot tasks, through the CLI and the exported INT8 model.

    python -m benches.accuracy --data DIR [ROW ...] [--split val --draws 0]
    python -m benches.accuracy --data DIR --time

Models and scores are kept in --work, under the commit, and a draw that is there is not run again. The test scores of
all three draws go into benches/figures/accuracy.json. --time then adds each row's time per image, on a quiet machine.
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
from benches.figures import record, recorded
from benches.running import run_hullspot
from hullspot.core.files import write_whole
from hullspot.export.pairs import without_pairs
from hullspot.labels.reading import read_labels
from hullspot.runtime.model_file import model_bytes, read_model
from hullspot.runtime.sources.frame import read_all

DRAWS = [0, 1, 2]


@dataclass(frozen=True)
class Row:
    task: str
    shots: str  # the label file, with {draw} in its name
    options: tuple[str, ...] = ()  # in which a name that ends with .json is one of the task's files
    oriented: bool = False


_CLEAN = ("--background", "base_clean.json")
_TASKS = {
    **{f"nwpu-{shots}": Row("nwpu", f"shots_k{shots}_d{{draw}}", _CLEAN) for shots in (3, 5, 10)},
    "sar-5": Row("sar", "shots_k5_d{draw}"),
    "sentinel2-10": Row("sentinel2", "shots_k10_d{draw}"),
    "ship-types-5": Row("ship_types", "shots_k5_d{draw}", oriented=True),
}
ROWS = {
    # The first graph of a --precise model is what default teaching makes, so one run gives both figures.
    **{name: replace(row, options=(*row.options, "--precise")) for name, row in _TASKS.items()},
    **{f"{name}-quick": replace(row, options=(*row.options, "--quick")) for name, row in _TASKS.items()},
    "nwpu-10-alone": Row("nwpu", "shots_k10_d{draw}"),
    "nwpu-3-unlabelled": Row("nwpu", "shots_k3_d{draw}", (*_CLEAN, "--unlabelled", "base.json")),
    "nwpu-3-astray": Row("nwpu", "shots_k3_d{draw}", (*_CLEAN, "--unlabelled", "../optical/train.json")),
    # The starter's own network, with class weights fitted to its training labels. The draws differ in their seed.
    "starter-nwpu-base": Row("nwpu", "base", ("--quick", "--exhaustive")),
    "starter-optical": Row("optical", "train", ("--quick", "--exhaustive")),
}


def measure(row: Row, draw: int, split: str, data: Path, model: Path) -> dict[str, dict[str, float]]:
    """For each form of the model. Only the first draw is also scored in float."""
    tasks = data / "tasks" / row.task
    options = [tasks / option if option.endswith(".json") else option for option in row.options]
    shots = without_specks(tasks / f"{row.shots.format(draw=draw)}.json", model.with_suffix(".shots.json"))
    teaching = run_hullspot("teach", shots, "--images", data, *options, "--seed", draw, "-o", model)
    print(teaching.stdout, file=sys.stderr)
    file, forms = read_model(model), forms_of(row, model)
    first = replace(file.info, precise=False).as_metadata()
    if "precise" in forms:
        forms["plain"].write_bytes(model_bytes(file.model, first))
    if draw == 0:
        onnx.save(without_pairs(onnx.load(forms["plain"])), float_model := model.with_suffix(".float.onnx"))
        forms["float"] = float_model
    scores = {form: score(path, tasks / f"{split}.json", data, row.oriented) for form, path in forms.items()}
    return scores | {"teaching": {"seconds": teaching.seconds, "mb": teaching.peak_mb}}


def without_specks(labels: Path, copy: Path) -> Path:
    """`optical/train` has boxes under 2 px long, which `teach` refuses."""
    document = json.loads(labels.read_text())
    document["annotations"] = [one for one in document["annotations"] if max(one["bbox"][2:]) >= 2]
    write_whole(copy, json.dumps(document).encode())
    return copy


def forms_of(row: Row, model: Path) -> dict[str, Path]:
    if "--precise" in row.options:
        return {"plain": model.with_suffix(".first.onnx"), "precise": model}
    return {"plain": model}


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


def summary(draws: list[dict[str, dict[str, float]]]) -> dict[str, object]:
    forms = [form for form in ("plain", "precise") if form in draws[0]]
    figures = {form: {key: [draw[form][key] for draw in draws] for key in ("ap", "ap07")} for form in forms}
    costs = [round(draw["float"]["ap"] - draw["plain"]["ap"], 4) for draw in draws if "float" in draw]
    return figures | {"int8_cost": costs, "teach_mb": round(max(draw["teaching"]["mb"] for draw in draws))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--data", type=lambda name: Path(name).resolve(), required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--draws", type=int, nargs="+", default=DRAWS)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--work", type=Path, help="default: runs/accuracy/COMMIT")
    arguments = parser.parse_args()
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty"], text=True).strip()
    work, data, split = (arguments.work or Path("runs/accuracy", commit)).resolve(), arguments.data, arguments.split
    for name in arguments.rows:
        row, models = ROWS[name], [work / f"{name}-{split}-{draw}.onnx" for draw in arguments.draws]
        if not (labels := data / "tasks" / row.task / f"{split}.json").exists():
            print(f"{name} has no {split} split.", file=sys.stderr)
        elif arguments.time:
            times = {form: round(image_ms(path, labels, data), 1) for form, path in forms_of(row, models[0]).items()}
            record("accuracy", name, recorded("accuracy")[name] | {"ms": times})
        else:
            for draw, model in zip(arguments.draws, models, strict=True):
                if not model.with_suffix(".json").exists():
                    model.with_suffix(".json").write_text(json.dumps(measure(row, draw, split, data, model)))
            figures = summary([json.loads(model.with_suffix(".json").read_text()) for model in models])
            if (split, arguments.draws) == ("test", DRAWS):
                record("accuracy", name, figures)
            else:
                print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()

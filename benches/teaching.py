"""Teaching as people do it: correcting, adding a class, giving more shots, and trusting the thresholds.

    python -m benches.teaching --data DIR [CASE ...] [--split val] [--quick]

Models are kept in --work, and one that is there is not taught again.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import hullspot
from hullspot.bench.hardware import hardware
from hullspot.core.geometry import shared_upright_area, sizes_of_xyxy, upright_iou
from hullspot.labels.labels import BACKGROUND, Label, LabelledImage, Labels
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import evaluate
from hullspot.labels.scoring.tally import MIN_SCORE
from hullspot.labels.shots.picking import with_shots

Box = tuple[LabelledImage, Label]


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    split: str
    quick: bool

    def labels(self, task: str, name: str) -> Labels:
        if (task, name) in (("optical", "val"), ("optical", "pool")):
            train = self.labels("optical", "train")
            held = train.images[::5]
            return replace(train, images=held if name == "val" else tuple(i for i in train.images if i not in held))
        if (task, name) == ("optical", "shots_k5_d0"):
            return with_shots(self.labels("optical", "pool"), 5, seed=0, exhaustive=False)
        return read_labels(self.data / "tasks" / task / f"{name}.json", self.data)

    def shots(self, task: str) -> list[Box]:
        return list(self.labels(task, "shots_k5_d0").examples())

    def teach(self, name: str, boxes: list[Box], **options: Any) -> Path:
        model = self.work / f"{name}{'-quick' * self.quick}.onnx"
        if not model.exists():
            hullspot.teach(write_coco(model.with_suffix(".json"), boxes), model, quick=self.quick, **options)
        return model

    def ap(self, model: Path, task: str) -> dict[str, float]:
        """Each class's AP50. Also prints how far its threshold is from the best one."""
        detector = hullspot.Detector(model, min_score=MIN_SCORE)
        result = evaluate(detector, self.labels(task, self.split))
        for taught in detector.info.classes:
            curve = result.curves[taught.name]
            print(
                f"  {model.stem}, {taught.name}: AP50 {result.upright[taught.name].ap50:.3f}; "
                f"F1 {curve.at(taught.threshold)[2]:.3f} at {taught.threshold}, "
                f"best {curve.f1.max():.3f} at {curve.best_score:.2f}"
            )
        return {name: score.ap50 for name, score in result.upright.items()}


def write_coco(path: Path, boxes: list[Box]) -> Path:
    files, names = dict.fromkeys(str(i.path) for i, _ in boxes), dict.fromkeys(label.name for _, label in boxes)
    annotations = [
        {"image_id": str(image.path), "category_id": label.name, "bbox": [*label.xyxy[:2], *sizes_of_xyxy(label.xyxy)]}
        for image, label in boxes
    ]
    images = [{"id": file, "file_name": file} for file in files]
    categories = [{"id": name, "name": name} for name in names]
    path.write_text(json.dumps({"images": images, "categories": categories, "annotations": annotations}))
    return path


def worst_false_alarms(model: Path, labels: Labels) -> list[Box]:
    """The ten best finds that touch no labelled object of the model's classes: nobody marks half a ship as water."""
    detector, alarms = hullspot.Detector(model), []
    for image in labels.images:
        found = detector(image.open())
        truth = np.array([label.xyxy for label in image.labels if label.name in found.classes]).reshape(-1, 4)
        false = found[~shared_upright_area(found.xyxy[:, None], truth).any(1)]
        alarms += [(score, image, xyxy) for score, xyxy in zip(false.scores, false.xyxy, strict=True)]
    return [(image, Label(BACKGROUND, xyxy)) for _, image, xyxy in sorted(alarms, key=lambda one: -one[0])[:10]]


def correcting(bench: Bench, task: str, pool: str, onwards: bool = False) -> None:
    """Teach again from the shots and the corrections or, `onwards`, from the first model and the corrections alone."""
    first = bench.teach(task, bench.shots(task))
    alarms = worst_false_alarms(first, bench.labels(task, pool))
    if onwards:
        second = bench.teach(f"{task}-corrected-onwards", alarms, base=first.with_suffix(".safetensors"))
    else:
        second = bench.teach(f"{task}-corrected", bench.shots(task) + alarms)
    detector = hullspot.Detector(second)
    gone = sum(not (upright_iou(detector(image.open()).xyxy, label.xyxy) > 0.1).any() for image, label in alarms)
    before, after = (np.mean(list(bench.ap(model, task).values())) for model in (first, second))
    print(f"{gone} of {len(alarms)} false alarms are gone. AP50 {before:.3f} -> {after:.3f}")


def adding(bench: Bench) -> None:
    shots, late = bench.shots("nwpu"), "baseball diamond"
    first = bench.teach("nwpu-two", [box for box in shots if box[1].name != late])
    more = [box for box in shots if box[1].name == late]
    second = bench.teach("nwpu-added", more, base=first.with_suffix(".safetensors"))
    before, after = bench.ap(first, "nwpu"), bench.ap(second, "nwpu")
    print(", ".join(f"{name} {before.get(name, 0):.3f} -> {after[name]:.3f}" for name in after))


def more_shots(bench: Bench) -> None:
    shots = bench.shots("sar")
    few, more = bench.teach("sar-three", shots[:3]), bench.teach("sar", shots)
    print(f"AP50 from three shots {bench.ap(few, 'sar')['ship']:.3f}, and five {bench.ap(more, 'sar')['ship']:.3f}")


def two_looks(bench: Bench) -> None:
    """One class of three aeroplanes and two baseball diamonds."""
    looks, shots = {"airplane": 3, "baseball diamond": 2}, bench.shots("nwpu")
    chosen = [box for name, count in looks.items() for box in [box for box in shots if box[1].name == name][:count]]
    detector = hullspot.Detector(bench.teach("looks", [(i, replace(label, name="thing")) for i, label in chosen]))
    hits: dict[str, list[bool]] = {name: [] for name in looks}
    for image in bench.labels("nwpu", bench.split).images:
        if own := [label for label in image.labels if label.name in looks]:
            found = detector(image.open())
            for label in own:
                hits[label.name].append((upright_iou(found.xyxy, label.xyxy) >= 0.5).any())
    print(", ".join(f"{name}: {sum(each)} of {len(each)} found" for name, each in hits.items()))


CASES = {
    "correct-nwpu": lambda bench: correcting(bench, "nwpu", "base_clean"),
    "correct-optical": lambda bench: correcting(bench, "optical", "pool"),
    "correct-nwpu-onwards": lambda bench: correcting(bench, "nwpu", "base_clean", onwards=True),
    "add-class": adding,
    "more-shots": more_shots,
    "two-looks": two_looks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--work", type=Path, default=Path("runs/teaching"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    print(f"{hardware()}; split: {arguments.split}")
    for name in arguments.cases:
        print(f"\n{name}", flush=True)
        CASES[name](Bench(arguments.data.resolve(), arguments.work, arguments.split, arguments.quick))


if __name__ == "__main__":
    main()

"""The papers' presets on NWPU VHR-10: base training, mislabelled supports, and the novel classes.

    python -m benches.papers --data DIR [VARIANT ...] [--width W] [--steps N] [--shots K] [--draws 0]
    python -m benches.papers --data DIR --ablation --steps 350 --teaching-steps 120 --draws 0

Every variant of a run has the same steps, crops and seed. A run that was cut off goes on from what is in --work.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

import hullspot
from benches.accuracy import score
from benches.running import run_hullspot
from benches.supports import support_scores
from hullspot.bench.hardware import hardware
from hullspot.train.model.design import SWITCHES

_HEADS = ("global", "local", "patch")
# The preset, and the parts that it goes without. Each row of `context` adds a part to the row before.
VARIANTS = {
    "baseline": ("context", SWITCHES["context"]),
    "+fe": ("context", ("gfpe", "gcu", "ffm")),
    "+gfpe": ("context", ("gcu", "ffm")),
    "+gcu": ("context", ("ffm",)),
    "context": ("context", ()),
    "neither": ("relation", SWITCHES["relation"]),
    "attention-only": ("relation", _HEADS),
    "heads-only": ("relation", ("attention",)),
    "relation": ("relation", ()),
}


def train(variant: str, arguments: argparse.Namespace) -> Path:
    (arch, without), tasks = VARIANTS[variant], arguments.data / "tasks/nwpu"
    base = arguments.work / f"{variant}-{arguments.recipe}-{arguments.width:g}-{arguments.steps or 0}.safetensors"
    if not base.exists():
        design = ["--arch", arch, "--width", arguments.width, "--recipe", arguments.recipe]
        design += ["--steps", arguments.steps] if arguments.steps else []
        design += [f"--without={part}" for part in without]
        labels = [tasks / "base.json", "--val", tasks / "val.json", "--images", arguments.data]
        run_hullspot("train", *labels, *design, "--resume", "-o", base)
    return base


def novel_ap(base: Path, draw: int, arguments: argparse.Namespace) -> float:
    tasks, model = arguments.data / "tasks/nwpu", base.with_name(f"{base.stem}-k{arguments.shots}-d{draw}.onnx")
    if not model.exists():
        shots, steps = tasks / f"shots_k{arguments.shots}_d{draw}.json", arguments.teaching_steps
        hullspot.teach(
            shots, model, arguments.data, base=base, background=tasks / "base_clean.json", seed=draw, steps=steps
        )
    return score(model, tasks / f"{arguments.split}.json", arguments.data, oriented=False)["ap"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="*", default=["context", "relation"], help=", ".join(VARIANTS))
    parser.add_argument("--ablation", action="store_true", help="every variant")
    parser.add_argument("--data", type=lambda name: Path(name).resolve(), required=True)
    parser.add_argument("--recipe", default="short")
    parser.add_argument("--width", type=float, default=0.125)
    parser.add_argument("--steps", type=int, help="default: the recipe's")
    parser.add_argument("--teaching-steps", type=int, help="default: the recipe's")
    parser.add_argument("--shots", type=int, choices=[3, 5, 10], default=10)
    parser.add_argument("--draws", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--work", type=lambda name: Path(name).resolve(), default="runs/papers")
    arguments = parser.parse_args()
    print(f"{hardware()}; {json.dumps(vars(arguments), default=str)}\n")
    print("| variant | base AP50 | mislabelled | novel AP50 | range |\n" + "|---" * 5 + "|")
    for variant in VARIANTS if arguments.ablation else arguments.variants:
        base = train(variant, arguments)
        right, wrong = support_scores(base, arguments.data, arguments.split, draw=0)
        novel = [novel_ap(base, draw, arguments) for draw in arguments.draws]
        cells = f"{mean(novel):.3f} | {min(novel):.3f} to {max(novel):.3f}" if novel else " | "
        print(f"| {variant} | {right:.3f} | {wrong:.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

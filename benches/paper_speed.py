"""The size and speed of the papers' presets at full size, unfolded in eager PyTorch and folded in each backend.

    python -m benches.paper_speed [context] [relation] [--classes 1 5 20]

The networks are untrained, and timed alone on one 512 x 512 tile. The graphs are kept in --work.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from torch.utils.flop_counter import FlopCounterMode

from hullspot.bench.hardware import hardware
from hullspot.demo.harbour import Harbour
from hullspot.export.fold import fold
from hullspot.export.int8 import Tolerance, quantise
from hullspot.export.onnx_writer import to_onnx
from hullspot.export.pairs import without_pairs
from hullspot.runtime.backends.choice import BACKENDS, open_backend
from hullspot.train.model.design import Design
from hullspot.train.model.papers.detector import Chips, PaperDetector
from hullspot.train.papers.recipes import recipe_of
from hullspot.train.torch_backend import TorchBackend

SIDE_PX, THREADS = 512, 2
PUBLISHED = {
    "context": "65.01 M parameters, 197.89 GFLOPs for a batch of 4, 0.11 s an image on an RTX 3090",
    "relation": "27.8 FPS (36 ms) on a GTX 1080 Ti",
}


def full_size(arch: str, classes: int) -> tuple[PaperDetector, Chips]:
    """With the supports that its paper's recipe gives it."""
    torch.manual_seed(0)
    model = PaperDetector(Design(arch), classes).eval().to(memory_format=torch.channels_last)
    model.requires_grad_(False)
    recipe = recipe_of(model.design)
    shape, side = (classes, recipe.supports), recipe.chip_px
    xyxy = torch.tensor([1, 1, 7, 7]).expand(*shape, 4) * side / 8
    return model, Chips(torch.randint(256, (*shape, side, side, 3), dtype=torch.uint8), xyxy)


@torch.no_grad()
def with_supports(model: PaperDetector, chips: Chips, tile: np.ndarray) -> object:
    """The whole model of the paper: the support branch, and then the query."""
    model.know(model.encode(chips, torch.arange(len(chips.pixels))))
    return model(torch.from_numpy(tile))


def size(arch: str, tile: np.ndarray) -> str:
    model, chips = full_size(arch, 1)
    with FlopCounterMode(display=False) as query:
        TorchBackend(model).run(tile)
    with FlopCounterMode(display=False) as support, torch.no_grad():
        model.encode(chips, torch.arange(1))
    parts = {name: getattr(model, name) for name in ("backbone", "neck", "gcu", "heads")}
    if model.support:
        parts |= {"RM": model.support.network, "GFPE": model.support.gfpe, "FFM": model.support.ffm}
    millions = {name: sum(weights.numel() for weights in part.parameters()) / 1e6 for name, part in parts.items()}
    each = ", ".join(f"{name} {count:.2f}" for name, count in millions.items())
    flops = (f"{counter.get_total_flops() / 1e9:.1f}" for counter in (query, support))
    work = "{} GFLOP for a query of one class, and {} for a class's supports".format(*flops)
    return f"{arch}: {sum(millions.values()):.2f} M parameters ({each}); {work}. Its paper: {PUBLISHED[arch]}."


def graph_of(model: PaperDetector, tile: np.ndarray, path: Path) -> onnx.ModelProto:
    """With the whole backbone and neck in INT8."""
    if not path.exists():
        folded, tiles = fold(model), np.concatenate([tile[:, :64, :64]] * 2)
        quantised = quantise(to_onnx(folded), tiles, TorchBackend(folded).run(tiles), Tolerance(np.inf, np.inf))
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(quantised.model, path)
    return onnx.load(path)


def median_ms(run: Callable[[], object], calls: int) -> float:
    """After one call that is not counted."""
    seconds = []
    for _ in range(calls + 1):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[1:])


def times(model: PaperDetector, chips: Chips, graph: onnx.ModelProto, tile: np.ndarray, calls: int) -> list[float]:
    unfolded = [partial(with_supports, model, chips, tile), partial(TorchBackend(model).run, tile)]
    graphs = [each.SerializeToString() for each in (without_pairs(graph), graph)]
    folded = (partial(open_backend(name, content, THREADS).run, tile) for content in graphs for name in BACKENDS)
    return [*(median_ms(run, calls) for run in unfolded), *(median_ms(run, calls) for run in folded)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archs", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--classes", type=int, nargs="+", default=[1, 5, 20])
    parser.add_argument("--calls", type=int, default=3, help="0 only makes the graphs")
    parser.add_argument("--work", type=Path, default=Path("runs/paper-speed"))
    arguments = parser.parse_args()
    torch.set_num_threads(THREADS)
    tile = Harbour(0).pixels[None, :SIDE_PX, :SIDE_PX].copy()
    print(f"{hardware()}; {THREADS} threads", *(size(arch, tile) for arch in arguments.archs), "", sep="\n")
    folded = [f"{name} {precision}" for precision in ("FP32", "INT8") for name in BACKENDS]
    columns = ["preset", "classes", "unfolded (ms)", "with cached supports", *folded, "gain", "over cached"]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for arch in arguments.archs:
        for classes in arguments.classes:
            model, chips = full_size(arch, classes)
            graph = graph_of(model, tile, arguments.work / f"{arch}-{classes}.onnx")
            if arguments.calls:
                ms = times(model, chips, graph, tile, arguments.calls)
                cells = [*(f"{value:.0f}" for value in ms), *(f"{value / min(ms):.1f}x" for value in ms[:2])]
                print(f"| `{arch}` | {classes} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Each full-size preset in PyTorch: folded, in FP16 and replayed as a CUDA graph, beside its unfolded form."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benches.gpu.timing import eager_ms, graph_ms
from hullspot.export.fold import fold
from hullspot.train.model.design import Design
from hullspot.train.model.presets import Model, build_model

CLASSES = 5
SIDES_PX = {"edge": 640, "context": 512, "relation": 512}
GOALS = {"edge": "0.5", "context": "5", "relation": ""}


def in_half(model: Model, device: str) -> Callable[[Tensor], object]:
    """The folded model with FP16 convolutions. What it keeps in FP32 by itself stays so."""
    folded = fold(model).to(device)
    for module in folded.modules():
        if isinstance(module, nn.Conv2d):
            module.half().to(memory_format=torch.channels_last)
    return torch.autocast(device, torch.float16, cache_enabled=False)(folded.forward)


def row(arch: str) -> str:
    model, side = build_model(Design(arch, narrow=arch == "edge"), CLASSES).eval(), SIDES_PX[arch]
    pixels = torch.randint(256, (1, side, side, 3), dtype=torch.uint8, device="cuda")
    folded, unfolded = in_half(model, "cuda"), model.cuda()
    before, after = eager_ms(lambda: unfolded(pixels)), graph_ms(lambda: folded(pixels))
    return f"| {arch} | {side} | {before:.2f} | {after:.2f} | {before / after:.1f}x | {GOALS[arch]} |"


@torch.no_grad()
def main() -> None:
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}; untrained weights, {CLASSES} classes, one image, ms.")
    print("The unfolded form is eager FP32, with its supports already encoded.\n")
    print("| preset | px | unfolded | folded | gain | goal |\n" + "|---" * 6 + "|")
    for arch in SIDES_PX:
        print(row(arch), flush=True)


if __name__ == "__main__":
    main()

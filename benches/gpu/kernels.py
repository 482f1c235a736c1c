"""Each kernel on FP16 features, beside the forms that PyTorch offers and the memory-bandwidth limit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from benches.gpu.timing import bytes_per_ms, graph_ms
from hullspot.kernels import gcu, torch_ops

_CLASSES, _SIDE, _OUTPUTS = 5, 3, 30
# The finest scale of one 512 px image, and enough of them to pass any cache.
SHAPES = {"one image": (1, 256, 64, 64), "large": (48, 256, 64, 64)}


@dataclass(frozen=True)
class Forms:
    """Functions of the features that give the same results."""

    name: str
    kernel: Callable[[Tensor], object]
    plain: Callable[[Tensor], object]  # for eager PyTorch and torch.compile
    dense: Callable[[Tensor], object]  # by convolutions over all channels


def correlations(features: Tensor) -> Iterator[Forms]:
    channels, padding = features.shape[1], _SIDE // 2
    shapes = [(_CLASSES, channels, _SIDE, _SIDE), (_OUTPUTS, channels), (_OUTPUTS,)]
    constants = [torch.randn(shape, device=features.device) / shape[-1] for shape in shapes]
    supports, weight, bias = (constant.to(features.dtype) for constant in constants)
    diagonal = (torch.eye(channels).to(features)[..., None, None] * supports[:, None]).flatten(0, 1)
    dense = (weight[..., None, None] * supports[:, None]).flatten(0, 1), bias.repeat(_CLASSES)

    def maps(x: Tensor) -> Tensor:
        return torch.stack(
            [functional.conv2d(x, own[:, None], padding=padding, groups=channels) for own in supports], 1
        )

    yield Forms(
        "correlation",
        lambda x: torch_ops.correlate(x, constants[0]),
        maps,
        lambda x: functional.conv2d(x, diagonal, padding=padding),
    )
    yield Forms(
        "correlation with head",
        lambda x: torch_ops.correlate_with_head(x, *constants),
        lambda x: functional.conv2d(maps(x).flatten(0, 1), weight[..., None, None], bias),
        lambda x: functional.conv2d(x, *dense, padding=padding),
    )


def assignment(features: Tensor) -> Forms:
    channels = features.shape[1]
    centres, spread = torch.randn(2, gcu.VERTICES, channels, device=features.device) / channels**0.5
    sigma = spread.exp()
    on_squares, on_values = (-0.5 / sigma**2)[..., None, None], (centres / sigma**2)[..., None, None]
    constant = -0.5 * (centres / sigma).square().sum(1)

    def share(logits: Tensor, x: Tensor) -> tuple[Tensor, ...]:
        q = torch.cat([graph.softmax(1) for graph in logits.split(gcu.GRAPHS, 1)], 1)
        return q, q @ x.mT, q.sum(2)

    def plain(x: Tensor) -> tuple[Tensor, ...]:
        x = x.float().flatten(2)
        return share(-0.5 * ((x[:, None] - centres[..., None]) / sigma[..., None]).square().sum(2), x)

    def dense(x: Tensor) -> tuple[Tensor, ...]:
        x = x.float()
        logits = functional.conv2d(x * x, on_squares) + functional.conv2d(x, on_values, constant)
        return share(logits.flatten(2), x.flatten(2))

    return Forms("GCU assignment", lambda x: torch_ops.assign_vertices(x, centres, sigma), plain, dense)


def all_forms(features: Tensor) -> list[Forms]:
    return [*correlations(features), assignment(features)]


def tensors_of(results: object) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def row(forms: Forms, features: Tensor, bandwidth: float) -> str:
    compiled, last = torch.compile(forms.plain, dynamic=False), features.contiguous(memory_format=torch.channels_last)
    ours = graph_ms(lambda: forms.kernel(features))
    others = [
        graph_ms(lambda: forms.plain(features)),
        graph_ms(lambda: compiled(features)),
        min(graph_ms(lambda: forms.dense(features)), graph_ms(lambda: forms.dense(last))),
    ]
    limit = sum(tensor.nbytes for tensor in (features, *tensors_of(forms.kernel(features)))) / bandwidth
    times = " | ".join(f"{ms:.3f}" for ms in (ours, *others, limit))
    return f"{times} | {min(others) / ours:.2f}x | {limit / ours:.0%}"


@torch.no_grad()
def main() -> None:
    torch.backends.cudnn.benchmark = True
    bandwidth = bytes_per_ms()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. A copy moves {bandwidth / 1e6:.0f} GB/s.")
    print("Times are in ms. The goals, at the large size: 2x the best other form, and 60% of the limit.\n")
    print("| kernel | size | ours | eager | torch.compile | dense | limit | against the best | of the limit |")
    print("|---" * 9 + "|")
    for size, shape in SHAPES.items():
        features = torch.randn(shape, device="cuda", dtype=torch.float16)
        for forms in all_forms(features):
            print(f"| {forms.name} | {size} | {row(forms, features, bandwidth)} |", flush=True)


if __name__ == "__main__":
    main()

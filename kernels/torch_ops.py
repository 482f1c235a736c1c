"""The kernels as PyTorch operators on CUDA tensors, for inference. They work in `torch.compile` and CUDA graphs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from hullspot.core.errors import HullspotError
from hullspot.kernels import correlation, gcu
from hullspot.kernels.launching import Launch, launch


@torch.library.custom_op("hullspot::correlate", mutates_args=())
def correlate(features: Tensor, supports: Tensor) -> Tensor:
    """[B, C, H, W] and [classes, C, k, k] -> [B, classes, C, H, W], of the features' type."""
    out = _correlation(features, supports)
    _run(correlation.plan_correlate, features, [supports], [out])
    return out


@torch.library.custom_op("hullspot::correlate_with_head", mutates_args=())
def correlate_with_head(features: Tensor, supports: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The same, read by weight [O, C] (or [O, C, 1, 1]) and bias [O]: -> [B, classes * O, H, W]."""
    out = _head(features, supports, weight, bias)
    _run(correlation.plan_correlate_with_head, features, [supports, weight.flatten(1), bias], [out])
    return out


@torch.library.custom_op("hullspot::assign_vertices", mutates_args=())
def assign_vertices(features: Tensor, centres: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[B, C, H, W] and two of [12, C] -> Q [B, 12, HW], sums [B, 12, C] and masses [B, 12], all float32."""
    results = _assignment(features, centres, sigma)
    workspace = features.new_empty(gcu.workspace_floats(features.shape), dtype=torch.float32)
    _run(gcu.plan_assign_vertices, features, [centres, sigma], [*results, workspace])
    return results


def _correlation(features: Tensor, supports: Tensor) -> Tensor:
    return features.new_empty(features.shape[0], supports.shape[0], *features.shape[1:])


def _head(features: Tensor, supports: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return features.new_empty(features.shape[0], supports.shape[0] * weight.shape[0], *features.shape[2:])


def _assignment(features: Tensor, centres: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    q, sums, masses = (features.new_empty(shape, dtype=torch.float32) for shape in gcu.result_shapes(features.shape))
    return q, sums, masses


correlate.register_fake(_correlation)
correlate_with_head.register_fake(_head)
assign_vertices.register_fake(_assignment)


def _run(
    plan: Callable[..., list[Launch]], features: Tensor, constants: Sequence[Tensor], results: Sequence[Tensor]
) -> None:
    if features.dtype not in (torch.float16, torch.float32):
        raise HullspotError(f"the kernels take float16 or float32 features, not {features.dtype}.")
    inputs = [features.contiguous(), *(one.to(features.device, torch.float32).contiguous() for one in constants)]
    addresses = [tensor.data_ptr() for tensor in (*inputs, *results)]
    _launch_on(features.device, plan(addresses, [one.shape for one in inputs], features.dtype == torch.float16))


def _launch_on(device: torch.device, launches: list[Launch]) -> None:
    if device.type != "cuda":
        raise HullspotError(f"the kernels take CUDA tensors, and these are on {device}.")
    with torch.cuda.device(device):
        launch(launches, torch.cuda.current_stream().cuda_stream, device.index)

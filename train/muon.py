"""Muon (Jordan et al., 2024): momentum, made orthogonal for each convolution.

PyTorch's own takes only two-dimensional weights, and always iterates in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.03
_UPDATE_RMS = 0.2  # as Adam's, so that both take the same learning rates (Liu et al., 2025)
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 4


def is_matrix(parameter: Tensor) -> bool:
    """Whether it is the weight of a convolution that mixes many channels into many."""
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 16


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], bfloat16: bool) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._number_type = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in (each for each in group["params"] if each.grad is not None):
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
                momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
                by_shape[parameter.shape].append((parameter, parameter.grad.lerp(momentum, _MOMENTUM).flatten(1)))
            for shape, pairs in by_shape.items():
                updates = orthogonalise(torch.stack([direction for _, direction in pairs]).to(self._number_type))
                rate = group["lr"] * _UPDATE_RMS * max(updates.shape[1:]) ** 0.5
                for (parameter, _), update in zip(pairs, updates, strict=True):
                    parameter.mul_(1 - group["lr"] * _WEIGHT_DECAY).sub_(update.reshape(shape), alpha=rate)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix near 1, by Newton-Schulz iteration: [N, rows, columns]."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = _QUINTIC
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x

"""The feature fusion module's support side (Context, eq. 9): omni-dimensional dynamic convolution, pooled."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.train.model.layers import widened

KERNELS, SIDE = 4, 3


class DynamicConvolution(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self._sizes = [KERNELS, channels, channels, SIDE**2]
        hidden = max(16, widened(channels, 1 / 16))
        self.attend = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, sum(self._sizes)))
        self.weight = nn.Parameter(torch.randn(KERNELS, channels, channels * SIDE**2) * channels**-0.5)
        self.bias = nn.Parameter(torch.ones(channels))  # so that training starts from features that are not reweighted

    def forward(self, maps: Tensor) -> Tensor:
        """Each support map's reweighting vector: [S, C, H, W] -> [S, C]."""
        kernel, outputs, inputs, taps = self.attend(maps.mean((2, 3))).split(self._sizes, 1)
        # The convolution is linear in the map, so pooling may come first, and no sample needs weights of its own.
        patches = functional.unfold(maps, SIDE, padding=SIDE // 2).mean(2).unflatten(1, (-1, SIDE**2))
        attended = (patches * inputs.sigmoid()[:, :, None] * taps.sigmoid()[:, None]).flatten(1)
        each = functional.linear(attended, self.weight.flatten(0, 1)).unflatten(1, (KERNELS, -1))
        return (each * kernel.softmax(1)[..., None]).sum(1) * outputs.sigmoid() + self.bias

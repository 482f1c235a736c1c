"""The papers' backbones: G-GhostNet (Context, table 1) and DarkNet-53 (Relation)."""

import itertools

import torch
from torch import Tensor, nn

from hullspot.train.model.layers import Backbone, ConvUnit, Residual, widened

LEVEL_CHANNELS = (256, 512, 1024)
_GHOST_CHANNELS, _GHOST_BLOCKS = (32, 128, *LEVEL_CHANNELS), (1, 1, 5, 5)
_DARK_CHANNELS, _DARK_BLOCKS = (32, 64, 128, *LEVEL_CHANNELS), (1, 2, 8, 8, 4)


class GhostStage(nn.Module):
    """A strided block; then half the channels go through blocks and half through one cheap layer (eq. 4)."""

    def __init__(self, inputs: int, outputs: int, blocks: int) -> None:
        super().__init__()
        self.half_channels = half = outputs // 2
        self.strided = _bottleneck(inputs, outputs, stride=2)
        self.complex = nn.Sequential(*(_bottleneck(half, half) for _ in range(blocks)))
        self.cheap = ConvUnit(half, half)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.strided(x).split([self.half_channels] * 2, 1)
        return torch.cat([self.complex(first), self.cheap(second)], 1)


def ghost_net(width: float) -> Backbone:
    channels = [widened(count, width) for count in _GHOST_CHANNELS]
    stages = [
        GhostStage(*pair, blocks) for pair, blocks in zip(itertools.pairwise(channels), _GHOST_BLOCKS, strict=True)
    ]
    return Backbone(ConvUnit(3, channels[0], 3, 2), stages)


def dark_net(width: float) -> Backbone:
    channels = [widened(count, width) for count in _DARK_CHANNELS]
    stages = [
        nn.Sequential(ConvUnit(inputs, outputs, 3, 2), *(dark_block(outputs, outputs // 2) for _ in range(blocks)))
        for (inputs, outputs), blocks in zip(itertools.pairwise(channels), _DARK_BLOCKS, strict=True)
    ]
    return Backbone(ConvUnit(3, channels[0], 3), stages)


def dark_block(channels: int, hidden: int) -> Residual:
    return Residual(ConvUnit(channels, hidden), ConvUnit(hidden, channels, 3))


def _bottleneck(inputs: int, outputs: int, stride: int = 1) -> Residual:
    hidden = widened(outputs, 0.5)
    units = ConvUnit(inputs, hidden), ConvUnit(hidden, hidden, 3, stride), ConvUnit(hidden, outputs, relu=False)
    # Pooling does the shortcut's stride: oneDNN corrupts memory in the gradient of a narrow, strided 1x1 convolution.
    shortcut = nn.Sequential(nn.AvgPool2d(stride), ConvUnit(inputs, outputs, relu=False)) if stride > 1 else None
    return Residual(*units, shortcut=shortcut, relu=True)

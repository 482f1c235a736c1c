"""The layers from which every part is built."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

PIXEL_UNIT = 64.0  # A network reads pixel / PIXEL_UNIT. With no offset, black is the same as zero padding.
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # that published weights expect


class ConvUnit(nn.Module):
    """Convolution, batch norm and ReLU. The fold merges the first two."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu and self.conv.groups > 1 and self.conv.stride[0] > 1:
            with torch.autocast("cpu", enabled=False):  # In bfloat16 this one's gradient takes forty times as long.
                x = self.conv(x.float())
        else:
            x = self.conv(x)
        x = self.norm(x)
        return x.relu_() if self.relu else x


class Residual(nn.Module):
    """Units whose result is added to their input. They start faint, so that a deep stack trains from scratch."""

    def __init__(self, *units: ConvUnit, shortcut: nn.Module | None = None, relu: bool = False) -> None:
        super().__init__()
        self.units, self.shortcut, self.relu = nn.Sequential(*units), shortcut or nn.Identity(), relu
        nn.init.constant_(units[-1].get_parameter("norm.weight"), 0.3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.units(x) + self.shortcut(x)
        return x.relu_() if self.relu else x


class Backbone(nn.Module):
    """A stem and stages, of which the last three give features at strides 8, 16 and 32."""

    def __init__(self, stem: ConvUnit, stages: Sequence[nn.Module]) -> None:
        super().__init__()
        self.stem, self.blocks = stem, nn.ModuleList(stages)

    def forward(self, x: Tensor) -> list[Tensor]:
        x, levels = self.stem(x), []
        for stage in self.blocks:
            x = stage(x)
            levels.append(x)
        return levels[-3:]


def widened(channels: float, width: float) -> int:
    return 8 * max(1, round(width * channels / 8))


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)

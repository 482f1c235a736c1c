"""The path aggregation neck, as YOLOv5 has it: top-down, and then bottom-up."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hullspot.train.model.layers import ConvUnit, doubled
from hullspot.train.model.papers.backbones import dark_block


class Merge(nn.Module):
    """Two maps, joined and mixed. Half of the result has been through residual blocks."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        half = outputs // 2
        self.deep = nn.Sequential(ConvUnit(inputs, half), *(dark_block(half, half) for _ in range(depth)))
        self.shallow = ConvUnit(inputs, half)
        self.mix = ConvUnit(outputs, outputs)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        x = torch.cat([first, second], 1)
        return self.mix(torch.cat([self.deep(x), self.shallow(x)], 1))


class PathAggregation(nn.Module):
    """Keeps each level's size and channels."""

    def __init__(self, channels: Sequence[int], depth: int) -> None:
        super().__init__()
        fine, middle, coarse = channels
        self.narrow_32, self.down_16 = ConvUnit(coarse, middle), Merge(2 * middle, middle, depth)
        self.narrow_16, self.down_8 = ConvUnit(middle, fine), Merge(2 * fine, fine, depth)
        self.halve_8, self.up_16 = ConvUnit(fine, fine, 3, 2), Merge(2 * fine, middle, depth)
        self.halve_16, self.up_32 = ConvUnit(middle, middle, 3, 2), Merge(2 * middle, coarse, depth)
        self.blocks = nn.ModuleList(ConvUnit(count, count) for count in channels)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        from_32 = self.narrow_32(levels[2])
        from_16 = self.narrow_16(self.down_16(doubled(from_32), levels[1]))
        at_8 = self.down_8(doubled(from_16), levels[0])
        at_16 = self.up_16(self.halve_8(at_8), from_16)
        at_32 = self.up_32(self.halve_16(at_16), from_32)
        return [output(level) for output, level in zip(self.blocks, (at_8, at_16, at_32), strict=True)]

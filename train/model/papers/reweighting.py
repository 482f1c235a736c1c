"""The reweighting module, with its global feature pyramid extractor (Context, eq. 7-8)."""

import itertools

from torch import Tensor, nn

from hullspot.train.model.design import Design
from hullspot.train.model.layers import Backbone, ConvUnit, widened
from hullspot.train.model.papers.backbones import LEVEL_CHANNELS
from hullspot.train.model.papers.foreground import enhance_foreground
from hullspot.train.model.papers.fusion import DynamicConvolution

_CHANNELS = (32, 64, 128, *LEVEL_CHANNELS)


class GlobalContext(nn.Module):
    """Attention pooling (eq. 7) and a bottleneck (eq. 8), added to every pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = widened(channels, 1 / 4)
        self.attend = nn.Conv2d(channels, 1, 1, bias=False)
        self.transform = nn.Sequential(
            nn.Linear(channels, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, channels)
        )

    def forward(self, maps: Tensor) -> Tensor:
        context = (maps.flatten(2) * self.attend(maps).flatten(2).softmax(2)).sum(2)
        return maps + self.transform(context)[..., None, None]


class Reweighting(nn.Module):
    """The whole support side of `context`: FE, RM with GFPE, and FFM."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        channels = [widened(count, design.width) for count in _CHANNELS]
        stages = [nn.Sequential(nn.MaxPool2d(2), ConvUnit(*pair, 3)) for pair in itertools.pairwise(channels)]
        self.enhance = design.has("fe")
        self.network = Backbone(ConvUnit(3, channels[0], 3), stages)
        self.gfpe = nn.ModuleList(GlobalContext(c) if design.has("gfpe") else nn.Identity() for c in channels[-3:])
        self.ffm = nn.ModuleList(DynamicConvolution(c) if design.has("ffm") else _MaxPool() for c in channels[-3:])

    def forward(self, images: Tensor, xyxy: Tensor) -> list[Tensor]:
        """[S, 3, side, side], with the box in each -> for each level, vectors [S, C]."""
        levels = self.network(enhance_foreground(images, xyxy) if self.enhance else images)
        return [ffm(gfpe(maps)) for maps, gfpe, ffm in zip(levels, self.gfpe, self.ffm, strict=True)]


class _MaxPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.amax((2, 3))

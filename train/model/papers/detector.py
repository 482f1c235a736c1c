"""The detector of both papers: an extractor, a support side, and a head for each of three scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.train.model.design import Design
from hullspot.train.model.layers import PIXEL_UNIT, widened
from hullspot.train.model.papers.backbones import LEVEL_CHANNELS, dark_net, ghost_net
from hullspot.train.model.papers.gcu import GraphUnit
from hullspot.train.model.papers.panet import PathAggregation
from hullspot.train.model.papers.relation import HEADS
from hullspot.train.model.papers.reweighting import Reweighting
from hullspot.train.model.papers.roi_align import BINS, roi_align
from hullspot.train.model.papers.scale_head import ScaleHead, Supports, end_to_end
from hullspot.train.model.papers.yolo import STRIDES

OBJECT_SHARE = 0.75  # of a chip's side
_BACKBONES = {"context": ghost_net, "relation": dark_net}


@dataclass(frozen=True, eq=False)
class Chips:
    """Close-ups of K examples of each class."""

    pixels: Tensor  # [classes, K, side, side, 3], uint8
    xyxy: Tensor  # [classes, K, 4]


class PaperDetector(nn.Module):
    """`kernels` and `maps` hold the supports of the classes that it knows, for each scale."""

    def __init__(self, design: Design, classes: int) -> None:
        super().__init__()
        channels = [widened(count, design.width) for count in LEVEL_CHANNELS]
        self.design = design
        self.backbone = _BACKBONES[design.arch](design.width)
        self.neck = PathAggregation(channels, depth=min(3, max(1, round(3 * design.width))))
        self.gcu = nn.ModuleList(GraphUnit(count) if design.has("gcu") else nn.Identity() for count in channels)
        self.support = Reweighting(design) if design.arch == "context" else None
        self.heads = nn.ModuleList(ScaleHead(*level, design) for level in zip(channels, STRIDES, strict=True))
        window = design.window if design.has("attention") else 1
        bins = BINS if any(map(design.has, HEADS)) else 0
        self.kernels = nn.ParameterList(1 + 0.3 * torch.randn(classes, count, window, window) for count in channels)
        self.maps = nn.ParameterList(torch.zeros(classes, count, bins, bins) for count in channels)

    @property
    def learns_kernels(self) -> bool:
        """Without the attention feature map, a class's kernel is a plain weight, as in YOLO."""
        return self.support is None and not self.design.has("attention")

    @property
    def scales(self) -> list[ScaleHead]:
        return cast(list[ScaleHead], list(self.heads))

    @property
    def known(self) -> list[Supports]:
        return [Supports(*own) for own in zip(self.kernels, self.maps, strict=True)]

    def know(self, supports: Sequence[Supports]) -> None:
        """Replace the known classes."""
        self.kernels = nn.ParameterList(level.kernels.detach().float().clone() for level in supports)
        self.maps = nn.ParameterList(level.maps.detach().float().clone() for level in supports)

    def extract(self, pixels: Tensor) -> list[Tensor]:
        """uint8 RGB [B, H, W, 3] -> features at each stride."""
        return [gcu(level) for gcu, level in zip(self.gcu, self._pyramid(pixels), strict=True)]

    @torch.no_grad()
    def start_vertices(self, pixels: Tensor) -> None:
        """Run K-means for each GCU, on some queries."""
        for unit, level in zip(self.gcu, self._pyramid(pixels), strict=True):
            if isinstance(unit, GraphUnit):
                unit.assignment.cluster(level)

    def encode(self, chips: Chips, class_ids: Tensor) -> list[Supports]:
        """The supports of some classes, averaged over their chips. `class_ids` are their places among the known."""
        pixels, shape = chips.pixels.flatten(0, 1), chips.pixels.shape[:2]
        rest = [Supports(own.kernels[class_ids], own.maps[class_ids]) for own in self.known]
        if self.support:
            levels = self.support(pixels.permute(0, 3, 1, 2) / PIXEL_UNIT, chips.xyxy.flatten(0, 1))
            kernels = (vectors.unflatten(0, shape).mean(1)[..., None, None] for vectors in levels)
            return [Supports(new, old.maps) for new, old in zip(kernels, rest, strict=True)]
        if self.learns_kernels and not self.maps[0].numel():
            return rest
        means = (level.float().unflatten(0, shape).mean(1) for level in self._extract_supports(pixels))
        return [self._pooled(mean, old) for mean, old in zip(means, rest, strict=True)]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        each = zip(self.heads, self.extract(pixels), self.kernels, self.maps, strict=True)
        return end_to_end([head(*own) for head, *own in each])

    def _pyramid(self, pixels: Tensor) -> list[Tensor]:
        return self.neck(self.backbone(pixels.permute(0, 3, 1, 2) / PIXEL_UNIT))

    def _extract_supports(self, pixels: Tensor) -> list[Tensor]:
        """Close-ups are unlike queries, so they must not set the statistics of the batch norms that both share."""
        learning = [part for part in (self.backbone, self.neck) if part.training]
        for part in learning:
            part.eval()
        levels = self.extract(pixels)
        for part in learning:
            part.train()
        return levels

    def _pooled(self, maps: Tensor, old: Supports) -> Supports:
        window, whole = self.design.window, maps.new_ones(len(maps), 1, 2)
        kernels = old.kernels if self.learns_kernels else functional.adaptive_avg_pool2d(maps, window) / window**2
        return Supports(kernels, roi_align(maps, whole / 2, whole * OBJECT_SHARE) if old.maps.numel() else old.maps)

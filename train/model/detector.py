"""The few-shot detector, put together from the parts that a preset chooses."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hullspot.core.errors import HullspotError
from hullspot.train.model.head import OrientedHead
from hullspot.train.model.mobilenet import PIXEL_UNIT, MobileNet
from hullspot.train.model.neck import TopDownNeck
from hullspot.train.model.support import SupportEncoder

WIDTH_LIMITS = (0.125, 8.0)


@dataclass(frozen=True)
class Preset:
    """The parts, and their channels at width 1. The backbone keeps the width of its published weights."""

    backbone: Callable[[], MobileNet]
    fine: int
    coarse: int
    embedding: int
    boxes: int


PRESETS = {"edge": Preset(MobileNet, fine=64, coarse=96, embedding=128, boxes=48)}


class FewShotDetector(nn.Module):
    """The query side, the support side and the head, with the reweighting vectors of the classes that it knows."""

    def __init__(self, arch: str, width: float, classes: int) -> None:
        super().__init__()
        if arch not in PRESETS:
            raise HullspotError(f"there is no preset '{arch}'. The presets are: {', '.join(PRESETS)}.")
        if not WIDTH_LIMITS[0] <= width <= WIDTH_LIMITS[1]:
            raise HullspotError(f"the width must be between {WIDTH_LIMITS[0]} and {WIDTH_LIMITS[1]}, not {width}.")
        preset = PRESETS[arch]
        channels = (preset.fine, preset.coarse, preset.embedding, preset.boxes)
        fine, coarse, embedding, boxes = (8 * round(width * count / 8) for count in channels)
        self.backbone = preset.backbone()
        self.neck = TopDownNeck(self.backbone.channels, fine, coarse, embedding, boxes)
        self.support = SupportEncoder(embedding)
        self.head = OrientedHead(embedding, boxes)
        self.vectors = nn.Parameter(torch.zeros(classes, embedding))

    def query(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 RGB [B, H, W, 3] -> class features [B, channels, H/8, W/8] and box codes [B, 9, H/8, W/8]."""
        for_classes, for_boxes = self.features(pixels)
        return for_classes, self.head.box_code(for_boxes)

    def features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """What the head reads: the features for classes, and those for boxes."""
        return self.neck(self.backbone(pixels.permute(0, 3, 1, 2) / PIXEL_UNIT))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The scores of the known classes, and the box codes."""
        features, code = self.query(pixels)
        return self.head.class_logits(features, self.vectors).float().sigmoid(), code

    def know(self, vectors: Tensor) -> None:
        """Replace the known classes."""
        self.vectors = nn.Parameter(vectors.detach().clone())

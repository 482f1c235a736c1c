"""The `edge` detector."""

import torch
from torch import Tensor, nn

from hullspot.train.model.design import Design
from hullspot.train.model.head import OrientedHead
from hullspot.train.model.layers import PIXEL_UNIT, widened
from hullspot.train.model.mobilenet import NARROW, PUBLISHED, MobileNet
from hullspot.train.model.neck import TopDownNeck
from hullspot.train.model.support import SupportEncoder

_CHANNELS = (64, 96, 128, 48)  # at width 1. The backbone's do not change with it.


class EdgeDetector(nn.Module):
    """The query side, the support side and the head, with the reweighting vectors of the classes that it knows."""

    def __init__(self, design: Design, classes: int) -> None:
        super().__init__()
        fine, coarse, embedding, boxes = (widened(count, design.width) for count in _CHANNELS)
        self.design = design
        self.backbone = MobileNet(NARROW if design.narrow else PUBLISHED)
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
        return self.neck(self.levels(pixels))

    def levels(self, pixels: Tensor) -> list[Tensor]:
        """The backbone's features at strides 8, 16 and 32."""
        return self.backbone(pixels.permute(0, 3, 1, 2) / PIXEL_UNIT)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The scores of the known classes, and the box codes."""
        features, code = self.query(pixels)
        return self.head.class_logits(features, self.vectors).float().sigmoid(), code

    @torch.no_grad()
    def scores_of(self, features: Tensor) -> Tensor:
        """[N, channels] -> [N, classes]"""
        return self.head.class_logits(features[..., None, None], self.vectors).sigmoid().flatten(1)

    def know(self, vectors: Tensor) -> None:
        """Replace the known classes."""
        self.vectors = nn.Parameter(vectors.detach().clone())

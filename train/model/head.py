"""The anchor-free oriented head that all classes share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.model.neck import STRIDE

_TYPICAL_SIDE_PX = 32.0


class OrientedHead(nn.Module):
    def __init__(self, embedding: int, box_channels: int) -> None:
        super().__init__()
        self.presence = nn.Parameter(torch.full((embedding,), 0.5 / math.sqrt(embedding)))
        self.prior = nn.Parameter(torch.tensor(-5.0))
        self.boxes = nn.Conv2d(box_channels, CODE_SIZE, 1)
        nn.init.normal_(self.boxes.weight, std=0.01)
        self.boxes.bias = nn.Parameter(torch.tensor([0, 0, *[math.log(_TYPICAL_SIDE_PX)] * 3, 0, 0, 0, 0]))

    def class_logits(self, features: Tensor, vectors: Tensor) -> Tensor:
        """Reweight the features for each class and read them: [B, channels, H, W] -> [B, classes, H, W]."""
        return functional.conv2d(features, *self.class_kernels(vectors))

    def class_kernels(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Reweighting and then reading is one convolution, so the features are never copied for each class."""
        return (vectors * self.presence)[..., None, None], self.prior.expand(len(vectors))

    def box_code(self, features: Tensor) -> Tensor:
        """The box that each cell points at: [B, channels, H, W] -> [B, CODE_SIZE, H, W], in float32."""
        return placed_code(self.boxes(features).float(), STRIDE)


def placed_code(raw: Tensor, stride: int) -> Tensor:
    """Turn centres that are given in cells from each cell's middle into pixels: [B, CODE_SIZE, H, W] for both."""
    rows, columns = (torch.arange(side, device=raw.device).float() + 0.5 for side in raw.shape[2:])
    x, y, shape = raw.split([1, 1, CODE_SIZE - 2], 1)
    return torch.cat([(x + columns) * stride, (y + rows.unsqueeze(1)) * stride, shape], 1)


def box_sizes(code: Tensor) -> Tensor:
    return code[..., 2:4].clamp(max=8).exp()

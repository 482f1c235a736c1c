"""The support side: from the features of a class's examples to its reweighting vector."""

import torch
from torch import Tensor, nn

CENTRAL_HEAT = 0.3


class SupportEncoder(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.mix = nn.Linear(channels, channels)
        nn.init.eye_(self.mix.weight)
        nn.init.zeros_(self.mix.bias)

    def forward(self, prototypes: Tensor) -> Tensor:
        """Each class's mean support features -> its reweighting vector: [classes, channels] for both."""
        return self.mix(self.norm(prototypes))


def pool_supports(features: Tensor, heat: Tensor, owners: Tensor, count: int) -> Tensor:
    """The features at the heart of each object: [B, channels, H, W] -> [count, channels].

    `owners` numbers the object of each cell, and `heat` is how central the cell is in it: [B, H, W] for both.
    """
    central = heat > CENTRAL_HEAT
    weights, owners = heat[central].square()[:, None], owners[central]
    cells = features.permute(0, 2, 3, 1)[central].float()
    sums = cells.new_zeros(count, cells.shape[1]).index_add(0, owners, cells * weights)
    return sums / torch.zeros_like(sums[:, :1]).index_add(0, owners, weights).clamp(min=1e-6)

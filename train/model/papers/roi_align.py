"""RoIAlign by `grid_sample`, because TensorRT builds GridSample and not RoiAlign."""

import torch
from torch import Tensor
from torch.nn import functional

BINS = 7


def roi_align(features: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    """One bilinear sample in the middle of each bin: [B, C, H, W] -> [B * K, C, BINS, BINS].

    `centres` and `sizes` [B, K, 2] are shares of the map's width and height.
    """
    steps = (torch.arange(BINS, device=features.device) + 0.5) / BINS - 0.5
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).reshape(-1, 2)
    grid = (centres.unsqueeze(2) + sizes.unsqueeze(2) * offsets) * 2 - 1
    samples = functional.grid_sample(features.float(), grid, padding_mode="border", align_corners=False)
    return samples.transpose(1, 2).reshape(-1, features.shape[1], BINS, BINS)

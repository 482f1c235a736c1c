"""Foreground enhancement (Context, eq. 1-3)."""

import torch
from torch import Tensor

CUT_OFF = 0.1  # of the highest frequency


def enhance_foreground(images: Tensor, xyxy: Tensor) -> Tensor:
    """Dim what lies outside each box by the image's share of high frequencies: [S, 3, side, side] and [S, 4]."""
    centres = torch.arange(images.shape[-1], device=images.device) + 0.5
    columns, rows = ((centres >= xyxy[:, axis, None]) & (centres < xyxy[:, axis + 2, None]) for axis in (0, 1))
    inside = rows[:, None, :, None] & columns[:, None, None]
    return torch.where(inside, images, images * high_share(images.mean(1))[:, None, None, None])


def high_share(grey: Tensor) -> Tensor:
    """The share of the radially averaged spectrum above the cut-off: [S, side, side] -> [S]."""
    side = grey.shape[-1]
    frequencies = torch.fft.fftfreq(side, 1 / side, device=grey.device)
    radii = torch.hypot(frequencies[:, None], frequencies).round().long().flatten()
    magnitudes = torch.fft.fft2(grey.float()).abs().flatten(1)
    counts = radii.bincount()
    rings = (magnitudes.new_zeros(len(grey), len(counts)).index_add(1, radii, magnitudes) / counts)[:, : side // 2 + 1]
    return rings[:, int(CUT_OFF * side / 2) + 1 :].sum(1) / rings.sum(1).clamp(min=1e-6)

"""Untrained models of the papers' presets, in which every part has a visible effect."""

import numpy as np
import torch

from hullspot.train.model.design import Design
from hullspot.train.model.papers.detector import Chips, PaperDetector


def random_chips(classes, shots, side_px):
    pixels = torch.randint(256, (classes, shots, side_px // 8, side_px // 8, 3), dtype=torch.uint8)
    pixels = pixels.repeat_interleave(8, 2).repeat_interleave(8, 3)
    return Chips(pixels, torch.tensor([0.125, 0.25, 0.875, 0.75]).expand(classes, shots, 4) * side_px)


@torch.no_grad()
def untrained(arch, tiles, classes=3, width=0.125, **design):
    """Its batch norms and vertices are set from the tiles [N, H, W, 3], as the first steps of training set them."""
    torch.manual_seed(0)
    model, pixels = PaperDetector(Design(arch, width, **design), classes), torch.from_numpy(np.array(tiles))
    chips, class_ids = random_chips(classes, 2, 64), torch.arange(classes)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            # With a tiny epsilon, idle channels would magnify rounding errors as no trained network does.
            module.momentum, module.eps = 1.0, 0.03
    model.train().start_vertices(pixels)
    model.encode(chips, class_ids)
    model.know(model.eval().encode(chips, class_ids))
    for kernels in model.kernels:
        kernels /= kernels.flatten(2).norm(dim=2).mean() * kernels.shape[-1]
    for head in model.heads:
        head.correlation.weight[27:] *= 5  # objectness and class; boxes stay near their anchors
        head.correlation.bias.view(-1, 3)[9] = -3
    return model

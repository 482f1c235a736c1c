"""The supports that a model keeps: each class's mean over many chips."""

from collections.abc import Sequence

import numpy as np
import torch

from hullspot.core.sampling import exactly
from hullspot.train.data.chips import make_chips
from hullspot.train.data.scenes import Example
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.scale_head import Supports
from hullspot.train.papers.recipes import recipe_of

_VIEWS = 32


@torch.no_grad()
def encode_classes(model: PaperDetector, examples: Sequence[Sequence[Example]]) -> list[Supports]:
    """For the examples of each class that the model knows."""
    rng, device, side_px = np.random.default_rng(0), model.kernels[0].device, recipe_of(model.design).chip_px
    each = [
        model.eval().encode(make_chips([exactly(own, _VIEWS)], side_px, rng, device), torch.tensor([class_id]))
        for class_id, own in enumerate(examples)
    ]
    return [
        Supports(torch.cat([own.kernels for own in level]), torch.cat([own.maps for own in level]))
        for level in zip(*each, strict=True)
    ]

"""The YOLO head of one scale: what each anchor says, and from that one proposal for each cell."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.model.head import placed_code

STRIDES = (8, 16, 32)
ANCHORS = 3
_ANCHOR_PX = {8: 24.0, 16: 64.0, 32: 160.0}
_ASPECTS = (1.0, 2.0, 0.5)  # Seen from above, an object may lie either way.
_PRIOR = -6.0
# Hard choices would let rounding swap a box or a proposal, and no two forms of a model could then be compared.
_BLEND, _DAMPING = 3.0, 3.0


def anchor_sizes(stride: int) -> Tensor:
    """Width and height: [ANCHORS, 2]."""
    return _ANCHOR_PX[stride] * torch.tensor([[aspect**0.5, aspect**-0.5] for aspect in _ASPECTS])


def untrained_outputs(fields: int, stride: int) -> Tensor:
    """A class branch's outputs [fields * ANCHORS]. The fields: box code, objectness and perhaps a class logit."""
    start = torch.zeros(fields, ANCHORS)
    start[2:4], start[4], start[CODE_SIZE] = anchor_sizes(stride).log().T, math.log(_ANCHOR_PX[stride]), _PRIOR
    return start.flatten()


@dataclass(frozen=True, eq=False)
class Proposals:
    scores: Tensor  # [B, classes, cells]
    code: Tensor  # [B, CODE_SIZE, cells]
    priority: Tensor  # [B, cells]: the logit of the cell's objectness, less where a neighbour beats it


def propose(raw: Tensor, fields: int, stride: int) -> Proposals:
    """From the head's outputs [B, classes * fields * ANCHORS, H, W]. A cell takes the box of its surest anchor."""
    batch, channels, rows, columns = raw.shape
    classes = int(channels) // fields // ANCHORS
    said = raw.float().reshape(batch, classes, fields, ANCHORS, -1)
    offsets, objectness = said[:, :, :CODE_SIZE], said[:, :, CODE_SIZE]
    scores = objectness.sigmoid()
    if fields > CODE_SIZE + 1:
        scores = scores * said[:, :, CODE_SIZE + 1].softmax(1)  # Context, eq. 14
    logits = objectness.flatten(1, 2)
    weights = (_BLEND * logits).softmax(1).reshape(batch, classes, 1, ANCHORS, -1)
    code = placed_code((offsets * weights).sum((1, 3)).reshape(batch, CODE_SIZE, rows, columns), stride)
    best = logits.amax(1).reshape(batch, 1, rows, columns)
    damping = _DAMPING * (best - functional.max_pool2d(best, 3, 1, 1))
    return Proposals(scores.amax(2) * damping.flatten(2).exp(), code.flatten(2), (best + damping).flatten(1))

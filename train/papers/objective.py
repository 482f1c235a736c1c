"""The loss of one episode, in base training and few-shot tuning alike."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.scale_head import Supports
from hullspot.train.model.papers.yolo import propose
from hullspot.train.papers.losses import Truth, relation_loss, yolo_loss

_LOOKS = {8: 6, 16: 6, 32: 3}  # proposals of each 256 x 256 px, by stride


def episode_loss(model: PaperDetector, levels: Sequence[Tensor], supports: Sequence[Supports], truth: Truth) -> Tensor:
    """For the queries' features, and the supports of the episode's classes."""
    classes, heads = len(supports[0].kernels), model.scales
    raw = [head.correlation(level, own.kernels) for head, level, own in zip(heads, levels, supports, strict=True)]
    loss = yolo_loss(raw, classes, truth)
    if heads[0].terms is None:
        return loss
    parts = []
    for head, level, own, said, known in zip(heads, levels, supports, raw, truth.known, strict=True):
        count = round(_LOOKS[head.stride] * max(1, known.shape[1] * (head.stride / 256) ** 2))
        with torch.no_grad():
            proposals = propose(said, head.fields, head.stride)
            cells = (proposals.priority - 100 * ~known).topk(count).indices
            code = proposals.code.mT.gather(1, cells[..., None].expand(-1, -1, CODE_SIZE))
        assert head.terms is not None
        logits, changes = head.compare(level, code, head.terms(own.maps))
        parts.append(relation_loss(logits, changes, code, known.gather(1, cells), truth))
    total, matches = (torch.stack(each).sum() for each in zip(*parts, strict=True))
    return loss + total / matches.clamp(min=len(levels[0]))

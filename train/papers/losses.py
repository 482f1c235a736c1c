"""The losses of the YOLO head (Context, eq. 11-16) and of the relation heads."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.data.targets import Batch
from hullspot.train.losses import box_iou
from hullspot.train.model.head import box_sizes
from hullspot.train.model.papers.relation import refined
from hullspot.train.model.papers.yolo import ANCHORS, STRIDES, anchor_sizes

POSITIVE_IOU, NEGATIVE_IOU, MATCH_IOU = 0.7, 0.5, 0.5
NO_OBJECT_WEIGHT = 300.0
_OWN_ANCHORS = 4
_EPSILON = 1e-6


@dataclass(frozen=True, eq=False)
class Truth:
    """The objects of a batch that belong to the episode's classes."""

    images: Tensor  # [objects]
    branches: Tensor  # [objects]: the place of its class in the episode
    code: Tensor  # [objects, CODE_SIZE]
    known: list[Tensor]  # for each stride [B, H * W]: where it is known what a cell holds

    @staticmethod
    def of(batch: Batch, class_ids: Tensor) -> "Truth":
        objects, branches = (batch.class_ids[:, None] == class_ids).nonzero().T
        known = [
            functional.avg_pool2d(batch.known.float(), stride // STRIDES[0]).flatten(1) > 0.5 for stride in STRIDES
        ]
        return Truth(batch.images[objects], branches, batch.code[objects], known)


def yolo_loss(raw: Sequence[Tensor], classes: int, truth: Truth) -> Tensor:
    """For each scale's outputs [B, classes * fields * ANCHORS, H, W]."""
    said = torch.cat([level.reshape(len(level), classes, -1, ANCHORS * level[0, 0].numel()) for level in raw], 3)
    anchors, strides = _anchors(raw)
    with torch.no_grad():
        iou = box_iou(_placed(said[truth.images, truth.branches, :4].mT.float(), anchors, strides), truth.code[:, None])
        objects, places = _positives(iou, anchors, truth.code).nonzero().T
        images, branches = truth.images[objects], truth.branches[objects]
        near = iou.new_zeros(len(said), classes, len(anchors))
        near.index_put_((truth.images, truth.branches), (iou >= NEGATIVE_IOU).float(), accumulate=True)
        near[images, branches, places] = 1
        negative = (near == 0) & torch.cat([known.repeat(1, ANCHORS) for known in truth.known], 1)[:, None]
    chosen = said[images, :, :, places].float()  # [positives, classes, fields]
    own = chosen[torch.arange(len(chosen), device=chosen.device), branches]
    code, true = _placed(own[:, :CODE_SIZE], anchors[places], strides[places]), truth.code[objects]
    each = coordinate_error(code, true, strides[places]) + siou(code, true)
    if own.shape[1] > CODE_SIZE + 1:
        each = each + functional.cross_entropy(chosen[..., -1], branches, reduction="none")  # eq. 14-15
    return _mean(each) + objectness_loss(own[:, CODE_SIZE], said[:, :, CODE_SIZE].float(), negative)


def objectness_loss(positives: Tensor, logits: Tensor, negative: Tensor) -> Tensor:
    """Eq. 13, for the logits of the positive anchors, those of all anchors, and a mask of the negative ones."""
    absent = (functional.softplus(logits) * negative).sum() / negative.sum().clamp(min=1)
    return _mean(functional.softplus(-positives)) + NO_OBJECT_WEIGHT * absent


def coordinate_error(code: Tensor, true: Tensor, strides: Tensor) -> Tensor:
    """Eq. 11, with centres in cells and log sizes. The numbers of the oriented box count for less."""
    squares = (code - true).square()
    return squares[:, :2].sum(1) / strides**2 + squares[:, 2:4].sum(1) + 0.2 * squares[:, 4:].sum(1)


def siou(code: Tensor, true: Tensor) -> Tensor:
    """Eq. 12 (Gevorgyan, 2022)."""
    offset, size, true_size = (code[:, :2] - true[:, :2]).abs(), box_sizes(code), box_sizes(true)
    enclosing = torch.maximum((size + true_size) / 2 + offset, torch.maximum(size, true_size))
    angle = 2 * offset.prod(1) / (offset.square().sum(1) + _EPSILON)  # the sine of twice the offset's angle
    distance = (1 - ((angle[:, None] - 2) * (offset / enclosing).square()).exp()).sum(1)
    shape = ((1 - (-(size - true_size).abs() / torch.maximum(size, true_size)).exp()) ** 4).sum(1)
    return 1 - box_iou(code, true) + (distance + shape) / 2


def relation_loss(logits: Tensor, changes: Tensor, code: Tensor, known: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
    """The summed loss of proposals [B, K, CODE_SIZE] and what the heads say of them, and the number that match."""
    matches = torch.zeros_like(logits)
    box = 0 * changes.sum()
    if len(truth.code):
        same_image = truth.images == torch.arange(len(code), device=code.device)[:, None, None]
        iou, nearest = (box_iou(code[:, :, None], truth.code) * same_image).max(2)
        matched = iou >= MATCH_IOU
        where = (*matched.nonzero().T, truth.branches[nearest[matched]])
        matches[where], known = 1, known | matched
        box = siou(final := refined(code[matched], changes[where]), true := truth.code[nearest[matched]]).sum()
        box = box + 0.2 * (final - true)[:, 4:].square().sum()
    entropy = functional.binary_cross_entropy_with_logits(logits, matches, reduction="none")
    return (entropy.sum(2) * known).sum() + box, matches.sum()


def _positives(iou: Tensor, anchors: Tensor, true: Tensor) -> Tensor:
    """A mask [objects, anchors]: those whose box is good already, and each object's own, which fit it best."""
    distance = ((anchors[:, :2] - true[:, None, :2]) / box_sizes(true)[:, None]).square().sum(2)
    fit = box_iou(anchors, true[:, None]) - 0.2 * distance.sqrt()
    return ((iou > POSITIVE_IOU) & (distance < 0.1)).scatter(1, fit.topk(_OWN_ANCHORS).indices, True)


def _anchors(raw: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The centre and log size of every anchor [anchors, 4], and its stride."""
    boxes, strides = [], []
    for level, stride in zip(raw, STRIDES, strict=True):
        rows, columns = (torch.arange(side) + 0.5 for side in level.shape[2:])
        centres = torch.cartesian_prod(rows, columns).flip(1) * stride
        boxes += [torch.cat([centres, size.expand_as(centres)], 1) for size in anchor_sizes(stride).log()]
        strides.append(torch.full((ANCHORS * len(centres),), stride))
    return torch.cat(boxes).to(raw[0].device), torch.cat(strides).to(raw[0].device)


def _placed(offsets: Tensor, anchors: Tensor, strides: Tensor) -> Tensor:
    return torch.cat([offsets[..., :2] * strides[:, None] + anchors[:, :2], offsets[..., 2:]], -1)


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)

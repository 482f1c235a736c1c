"""The losses of the anchor-free oriented head."""

import torch
from torch import Tensor
from torch.nn import functional

from hullspot.train.data.targets import Batch
from hullspot.train.model.head import box_sizes

_FEW_CELLS = 32  # Fewer do not weigh as much as a whole batch.
_MINED_BOX = 0.1  # Learning from its own boxes, a model would confirm its own faults.


def detection_loss(logits: Tensor, code: Tensor, batch: Batch) -> Tensor:
    """For class logits [B, classes, H, W] and box codes [B, 9, H, W]."""
    inside = batch.heat > 0
    heat, owners = batch.heat[inside], batch.owners[inside]
    # A large object has many cells. It counts for more than a small one, but not in proportion.
    balance = heat.new_zeros(len(batch.class_ids)).index_add(0, owners, heat)[owners].rsqrt()
    total = (heat * balance).sum().clamp(min=len(logits))
    errors, iou = _box_errors(code.permute(0, 2, 3, 1)[inside], batch.code[owners], batch.shaped[owners])
    box_weights = heat * balance * torch.where(batch.drawn[owners], 1, _MINED_BOX)
    box = (errors * box_weights).sum() / box_weights.sum().clamp(min=len(logits))
    return 2.0 * _class_loss(logits, batch, 0.4 + 0.6 * iou.detach(), 2 * balance) / total + box


def _class_loss(logits: Tensor, batch: Batch, quality: Tensor, weights: Tensor) -> Tensor:
    """Quality focal loss (Li et al., 2020), summed. `quality` and `weights` are for the cells that have heat."""
    inside = batch.heat > 0
    logits = logits.float().permute(0, 2, 3, 1)
    targets, cell_weights = torch.zeros_like(logits), batch.known.float()
    targets[(*inside.nonzero().T, batch.class_ids[batch.owners[inside]])] = batch.heat[inside] * quality
    cell_weights[inside] = weights
    return (quality_focal(logits, targets).sum(-1) * cell_weights).sum()


def quality_focal(logits: Tensor, targets: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return entropy * (logits.sigmoid() - targets).square()


def distillation_loss(projected: Tensor, guide: Tensor) -> Tensor:
    """One less the cosine between the network's projected features and the teacher's: [cells, channels] for both."""
    misses = 1 - functional.cosine_similarity(projected.float(), guide.float())
    return misses.sum() / max(len(misses), _FEW_CELLS)


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """Of the upright boxes in two box codes, broadcast over leading axes."""
    size, other = box_sizes(a), box_sizes(b)
    reach = (size + other) / 2 - (a[..., :2] - b[..., :2]).abs()
    overlap = torch.minimum(reach, torch.minimum(size, other)).clamp(min=0)
    shared = overlap[..., 0] * overlap[..., 1]
    return shared / (size[..., 0] * size[..., 1] + other[..., 0] * other[..., 1] - shared)


def _box_errors(said: Tensor, true: Tensor, shaped: Tensor) -> tuple[Tensor, Tensor]:
    """The error of each cell's box code, and the IoU of its upright box."""
    offset, iou = said[:, :2] - true[:, :2], box_iou(said, true)
    # The offset is measured in the object's own sides: a thin hull forgives little across its keel.
    angle, elongation = torch.atan2(true[:, 6], true[:, 5]) / 2, true[:, 5:7].norm(dim=1)
    length, breadth = ((true[:, 4] + half).exp().clamp(min=8) for half in (elongation / 2, -elongation / 2))
    along = (offset[:, 0] * angle.cos() + offset[:, 1] * angle.sin()) / length
    across = (offset[:, 1] * angle.cos() - offset[:, 0] * angle.sin()) / breadth
    miss = (said - true).abs()
    oriented = 0.5 * miss[:, 4] + 0.4 * miss[:, 5:7].sum(1) + 0.1 * miss[:, 7:].sum(1)
    return 1 - iou + 0.5 * (along.abs() + across.abs()) + 0.25 * miss[:, 2:4].sum(1) + oriented * shaped, iou

"""All that happens to the features of one scale: correlation, proposals and, in `relation`, a second look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.model.design import Design
from hullspot.train.model.head import box_sizes
from hullspot.train.model.papers.correlation import Correlation
from hullspot.train.model.papers.relation import HEADS, RelationHeads, SupportTerms, refined
from hullspot.train.model.papers.roi_align import roi_align
from hullspot.train.model.papers.yolo import Proposals, propose, untrained_outputs

_LOOKS = {8: 64, 16: 32, 32: 16}  # the proposals of a tile that the relation heads see, by stride
_NOWHERE = -1000.0


@dataclass(frozen=True, eq=False)
class Supports:
    """All that a scale knows of its classes."""

    kernels: Tensor  # [classes, C, a, a]
    maps: Tensor  # [classes, C, 7, 7], or [classes, C, 0, 0] without relation heads


class ScaleHead(nn.Module):
    def __init__(self, channels: int, stride: int, design: Design) -> None:
        super().__init__()
        self.stride, self.fields = stride, CODE_SIZE + 1 + (design.arch == "context")
        self.correlation: nn.Module = Correlation(channels, untrained_outputs(self.fields, stride))
        related = any(map(design.has, HEADS))
        self.terms: nn.Module | None = SupportTerms(channels, design) if related else None
        self.relation = RelationHeads(channels, design) if related else None

    def forward(
        self, features: Tensor, kernels: Tensor | None = None, maps: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Scores [B, classes, cells] and box codes [B, CODE_SIZE, cells]. Once folded, it needs no supports."""
        proposals = propose(self.correlation(features, kernels), self.fields, self.stride)
        if self.terms is None:
            return proposals.scores, proposals.code
        return self._look_again(features, proposals, self.terms(maps))

    def compare(self, features: Tensor, code: Tensor, terms: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Boxes [B, K, CODE_SIZE] against every class: logits [B, K, classes], changes [B, K, classes, CODE_SIZE]."""
        assert self.relation is not None
        rows, columns = (torch.ones((), device=code.device) * side * self.stride for side in features.shape[2:])
        extent = torch.stack([columns, rows])
        logits, changes = self.relation(roi_align(features, code[..., :2] / extent, box_sizes(code) / extent), terms)
        count, classes = code.shape[1], logits.shape[1]
        return logits.reshape(-1, count, classes), changes.reshape(-1, count, classes, CODE_SIZE)

    def _look_again(self, features: Tensor, first: Proposals, terms: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Rescore and refine the best proposals. The others stay as they are, so a crowded tile loses nothing."""
        count, classes = _LOOKS[self.stride], int(first.scores.shape[1])
        # Spare cells let a tile have fewer cells than looks.
        priority, cells = functional.pad(first.priority, (0, count + 1), value=_NOWHERE).topk(count + 1)
        # The look fades out towards the last place, so that it does not matter which of two equals is left out.
        weight = (priority[:, :count] - priority[:, count:]).clamp(max=1).unsqueeze(2)
        every = functional.pad(torch.cat([first.scores, first.code], 1).transpose(1, 2), (0, 0, 0, count + 1))
        cells = cells[:, :count, None].expand(-1, -1, classes + CODE_SIZE)
        scores, code = every.gather(1, cells).split([classes, CODE_SIZE], 2)
        logits, changes = self.compare(features, code, terms)
        change = (changes * logits.softmax(2).unsqueeze(3)).sum(2)
        seen = torch.cat([scores * (1 + weight * (logits.sigmoid() - 1)), refined(code, weight * change)], 2)
        scores, code = every.scatter(1, cells, seen)[:, : -count - 1].transpose(1, 2).split([classes, CODE_SIZE], 1)
        return scores, code


def end_to_end(scales: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """The outputs of all scales as one row of cells: [B, classes, 1, cells] and [B, CODE_SIZE, 1, cells]."""
    scores, code = (torch.cat(parts, 2).unsqueeze(2) for parts in zip(*scales, strict=True))
    return scores, code

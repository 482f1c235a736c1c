"""The global, local and patch relation heads (Relation, section 3.4).

A first layer on [support, query] is the sum of a layer on each. So the support side is a module of its own, which
the fold replaces with its results.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.core.box_code import CODE_SIZE
from hullspot.train.model.design import Design
from hullspot.train.model.head import box_sizes

HEADS = ("global", "local", "patch")


class SupportTerms(nn.Module):
    def __init__(self, channels: int, design: Design) -> None:
        super().__init__()
        self.pooled = nn.Linear(channels, channels) if design.has("global") else None
        self.shared = nn.Linear(channels, channels, bias=False) if design.has("local") else None
        self.local = nn.Linear(channels, 1, bias=False) if design.has("local") else None
        self.patch = nn.Conv2d(channels, channels // 4, 1) if design.has("patch") else None

    def forward(self, maps: Tensor) -> dict[str, Tensor]:
        """What each head needs of the classes' maps [classes, C, 7, 7]."""
        terms = {}
        if self.pooled:
            terms["global"] = self.pooled(maps.mean((2, 3)))
        if self.shared and self.local:
            # The shared layer, the correlation and the last layer are all linear in the query: one kernel does all.
            cells = maps.flatten(2).transpose(1, 2)
            kernel = (self.shared(cells) * self.local.weight) @ self.shared.weight / cells.shape[1]
            terms["local"] = kernel.transpose(1, 2).flatten(1)
        if self.patch:
            terms["patch"] = self.patch(functional.avg_pool2d(maps, 3, 1))
        return terms


class RelationHeads(nn.Module):
    def __init__(self, channels: int, design: Design) -> None:
        super().__init__()
        quarter = channels // 4
        self.prior = nn.Parameter(torch.tensor(-2.0))
        if design.has("global"):
            self.pooled = nn.Linear(channels, channels, bias=False)
            self.perceptron = nn.Sequential(nn.ReLU(), nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, 1))
        if design.has("patch"):
            self.patch = nn.Conv2d(channels, quarter, 1, bias=False)
            self.layers = nn.Sequential(
                nn.ReLU(), nn.Conv2d(quarter, quarter, 3), nn.ReLU(), nn.Conv2d(quarter, channels, 1), nn.ReLU()
            )
            self.match, self.boxes = nn.Linear(channels, 1), nn.Linear(channels, CODE_SIZE)

    def forward(self, rois: Tensor, terms: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Proposals [R, C, 7, 7] against every class: logits [R, classes], and box changes [R, classes, CODE_SIZE]."""
        logits: Tensor = self.prior
        if "global" in terms:
            logits = logits + self.perceptron(self.pooled(rois.mean((2, 3))).unsqueeze(1) + terms["global"])[..., 0]
        if "local" in terms:
            logits = logits + functional.linear(rois.flatten(1), terms["local"])
        if "patch" not in terms:
            return logits.float(), logits.float().unsqueeze(2) * self.prior.new_zeros(CODE_SIZE)
        pairs = self.patch(functional.avg_pool2d(rois, 3, 1)).unsqueeze(1) + terms["patch"]
        related = self.layers(pairs.flatten(0, 1)).mean((2, 3)).reshape(-1, len(terms["patch"]), rois.shape[1])
        return (logits + self.match(related)[..., 0]).float(), 0.1 * self.boxes(related).float()


def refined(code: Tensor, change: Tensor) -> Tensor:
    """Box codes [..., CODE_SIZE] after a change, which moves the centre in shares of the box's size."""
    return code + torch.cat([change[..., :2] * box_sizes(code), change[..., 2:]], -1)

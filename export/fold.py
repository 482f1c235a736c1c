"""The fold: for a fixed set of classes, the support side and the batch norms become plain weights."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hullspot.export.folded_parts import Constants, FoldedAssignment, FoldedCorrelation
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.layers import PIXEL_UNIT, ConvUnit
from hullspot.train.model.papers.correlation import Correlation
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.gcu import GraphUnit
from hullspot.train.model.papers.scale_head import end_to_end
from hullspot.train.model.presets import Model


@torch.no_grad()
def fold(model: Model) -> nn.Module:
    """A copy that says what the model says, without its support side."""
    model = copy.deepcopy(model).cpu().eval()
    for unit in [module for module in model.modules() if isinstance(module, ConvUnit)]:
        assert isinstance(unit.norm, nn.BatchNorm2d)
        unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
    model.backbone.stem.conv.weight /= PIXEL_UNIT
    return (_FoldedPaper(model) if isinstance(model, PaperDetector) else _FoldedEdge(model)).eval()


class _FoldedEdge(nn.Module):
    def __init__(self, model: EdgeDetector) -> None:
        super().__init__()
        kernels, biases = model.head.class_kernels(model.vectors)
        self.backbone, self.neck, self.head = model.backbone, model.neck, model.head
        self.classes = nn.Conv2d(kernels.shape[1], len(kernels), 1)
        self.classes.load_state_dict({"weight": kernels, "bias": biases})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        for_classes, for_boxes = self.neck(self.backbone(_planes(pixels)))
        return self.classes(for_classes).sigmoid(), self.head.box_code(for_boxes)


class _FoldedPaper(nn.Module):
    def __init__(self, model: PaperDetector) -> None:
        super().__init__()
        for head, known in zip(model.scales, model.known, strict=True):
            assert isinstance(head.correlation, Correlation)
            head.correlation = FoldedCorrelation(head.correlation, known.kernels)
            head.terms = head.terms and Constants(head.terms(known.maps))
        for unit in model.gcu:
            if isinstance(unit, GraphUnit):
                unit.assignment = FoldedAssignment(unit.assignment)
        self.backbone, self.neck, self.gcu, self.heads = model.backbone, model.neck, model.gcu, model.heads

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.neck(self.backbone(_planes(pixels)))
        return end_to_end([head(gcu(level)) for head, gcu, level in zip(self.heads, self.gcu, levels, strict=True)])


def _planes(pixels: Tensor) -> Tensor:
    # The cast comes first: TensorRT cannot transpose uint8.
    return pixels.float().permute(0, 3, 1, 2)

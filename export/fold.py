"""The fold: for a fixed set of classes, the support side and the batch norms become plain weights."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hullspot.train.model.detector import FewShotDetector
from hullspot.train.model.layers import ConvUnit
from hullspot.train.model.mobilenet import PIXEL_UNIT


class FoldedDetector(nn.Module):
    """Says what the model that it was made from says, with convolutions alone."""

    @torch.no_grad()
    def __init__(self, model: FewShotDetector) -> None:
        super().__init__()
        model = copy.deepcopy(model).cpu().eval()
        for unit in [module for module in model.modules() if isinstance(module, ConvUnit)]:
            assert isinstance(unit.norm, nn.BatchNorm2d)
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
        model.backbone.stem.conv.weight /= PIXEL_UNIT
        kernels, biases = model.head.class_kernels(model.vectors)
        self.backbone, self.neck, self.head = model.backbone, model.neck, model.head
        self.classes = nn.Conv2d(kernels.shape[1], len(kernels), 1)
        self.classes.load_state_dict({"weight": kernels, "bias": biases})
        self.eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        # The cast comes first: TensorRT cannot transpose uint8.
        for_classes, for_boxes = self.neck(self.backbone(pixels.float().permute(0, 3, 1, 2)))
        return self.classes(for_classes).sigmoid(), self.head.box_code(for_boxes)

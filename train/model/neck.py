"""The `edge` neck: one map at stride 8 for classes, and one for boxes."""

from torch import Tensor, nn

from hullspot.train.model.layers import ConvUnit, doubled

STRIDE = 8


class TopDownNeck(nn.Module):
    def __init__(self, inputs: tuple[int, int, int], fine: int, coarse: int, embedding: int, boxes: int) -> None:
        super().__init__()
        self.from_32 = ConvUnit(inputs[2], coarse)
        self.from_16 = ConvUnit(inputs[1], coarse)
        self.mix_16 = ConvUnit(coarse, coarse, 3)
        self.narrow = ConvUnit(coarse, fine)
        self.from_8 = ConvUnit(inputs[0], fine)
        self.mix_8 = ConvUnit(fine, fine, 3)
        self.classes_16 = ConvUnit(coarse, embedding, relu=False)
        self.classes_8 = ConvUnit(fine, embedding, relu=False)
        self.for_boxes = ConvUnit(fine, boxes, 3)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        at_8, at_16, at_32 = levels
        coarse = self.mix_16(self.from_16(at_16) + doubled(self.from_32(at_32)))
        fine = self.mix_8(self.from_8(at_8) + doubled(self.narrow(coarse)))
        return (self.classes_8(fine) + doubled(self.classes_16(coarse))).relu_(), self.for_boxes(fine)

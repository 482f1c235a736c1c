"""The `edge` backbone: MobileNetV4-Conv-Small (Qin et al., 2024) without its classifier."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hullspot.train.model.layers import IMAGENET_MEAN, IMAGENET_STD, PIXEL_UNIT, Backbone, ConvUnit

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# For each block: the depth-wise kernels before and after the expansion (0 for none).
_KERNELS_16 = ((5, 5), (0, 3), (0, 3), (0, 3), (0, 3), (3, 0))
_KERNELS_32 = ((3, 3), (5, 5), (0, 5), (0, 5), (0, 3), (0, 3))


@dataclass(frozen=True)
class Widths:
    """The channels of the stem, and the expanded ones of each block."""

    stem: int
    at_16: tuple[int, ...]
    at_32: tuple[int, ...]


PUBLISHED = Widths(32, (192, 192, 192, 192, 192, 384), (576, 512, 512, 384, 512, 512))
NARROW = Widths(16, (128, 128, 128, 128, 128, 256), (320, 320, 256, 192, 192, 192))


class InvertedBlock(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, first: int, middle: int, expanded: int, stride: int) -> None:
        units: OrderedDict[str, nn.Module] = OrderedDict()
        if first:
            units["dw_start"] = ConvUnit(inputs, inputs, first, groups=inputs, relu=False)
        units["pw_exp"] = ConvUnit(inputs, expanded)
        if middle:
            units["dw_mid"] = ConvUnit(expanded, expanded, middle, stride, groups=expanded)
        units["pw_proj"] = ConvUnit(expanded, outputs, relu=False)
        super().__init__(units)
        self.residual = stride == 1
        # The 5x5 kernels keep their published weights: on a CPU their gradients would take a third of each step.
        for weight in self.parameters():
            weight.requires_grad_(weight.shape[-2:] != (5, 5))

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output + input if self.residual else output


class MobileNet(Backbone):
    channels = (64, 96, 128)

    def __init__(self, widths: Widths) -> None:
        super().__init__(ConvUnit(3, widths.stem, 3, 2), [
            nn.Sequential(ConvUnit(widths.stem, 32, 3, 2), ConvUnit(32, 32)),
            nn.Sequential(ConvUnit(32, 96, 3, 2), ConvUnit(96, 64)),
            _stage(64, 96, _KERNELS_16, widths.at_16),
            _stage(96, 128, _KERNELS_32, widths.at_32),
        ])  # fmt: skip

    def load_imagenet(self) -> None:
        """Start from the published weights, with their input normalisation moved into the stem."""
        from hullspot.train.pretrained import load_pretrained  # Only this needs safetensors and the hub.

        weights = {
            name.replace("conv_stem", "stem.conv").replace(".bn1.", ".norm.").replace(".bn.", ".norm."): value
            for name, value in load_pretrained(REPOSITORY).items()
        }
        weights |= {f"stem.norm.{name[4:]}": value for name, value in weights.items() if name.startswith("bn1.")}
        mean, std = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        kernel = weights["stem.conv.weight"] / std
        weights["stem.conv.weight"] = kernel * PIXEL_UNIT
        weights["stem.norm.running_mean"] = weights["stem.norm.running_mean"] + (kernel * mean).sum((1, 2, 3))
        self.load_state_dict({name: weights[name] for name in self.state_dict()})


def _stage(inputs: int, outputs: int, kernels: tuple[tuple[int, int], ...], widths: tuple[int, ...]) -> nn.Sequential:
    first, *rest = ((*pair, expanded) for pair, expanded in zip(kernels, widths, strict=True))
    return nn.Sequential(
        InvertedBlock(inputs, outputs, *first, stride=2),
        *(InvertedBlock(outputs, outputs, *block, stride=1) for block in rest),
    )

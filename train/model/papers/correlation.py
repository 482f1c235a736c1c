"""Support kernels slid over the query, channel by channel, and read by a head that all classes share.

This is the attention feature map of Relation (section 3.3). With kernels of 1 x 1 it is the reweighting of Context
(eq. 10).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def attention_maps(features: Tensor, kernels: Tensor) -> Tensor:
    """[B, C, H, W] and [classes, C, a, a] -> [B, classes, C, H, W]."""
    channels, padding = features.shape[1], kernels.shape[-1] // 2
    return torch.stack(
        [functional.conv2d(features, own[:, None], padding=padding, groups=channels) for own in kernels], 1
    )


class Correlation(nn.Module):
    def __init__(self, channels: int, start: Tensor) -> None:
        """`start` is what each of the head's outputs says before training."""
        super().__init__()
        self.weight = nn.Parameter(torch.randn(len(start), channels) * 0.1 * channels**-0.5)
        self.bias = nn.Parameter(start)

    def forward(self, features: Tensor, kernels: Tensor) -> Tensor:
        """[B, C, H, W] and [classes, C, a, a] -> [B, classes * outputs, H, W]."""
        if torch.is_grad_enabled():  # The gradients of a copy of the features for each class would cost far more.
            return functional.conv2d(features, *self.as_convolution(kernels), padding=kernels.shape[-1] // 2)
        read = functional.conv2d(
            attention_maps(features, kernels).flatten(0, 1), self.weight[..., None, None], self.bias
        )
        return read.reshape(len(features), -1, *read.shape[2:])

    def as_convolution(self, kernels: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of one dense convolution that gives the same."""
        return (self.weight[..., None, None] * kernels[:, None]).flatten(0, 1), self.bias.repeat(len(kernels))

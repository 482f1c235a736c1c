"""Layers in NumPy, for one image [C, H, W], that read their weights from a PyTorch module."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view


def numbers(tensor):
    return tensor.detach().double().numpy()


@torch.no_grad()
def randomised(module):
    """In evaluation mode, with norms that are not the identity."""
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.running_mean.normal_(0, 0.1)
            part.running_var.uniform_(0.3, 0.6)
        if isinstance(part, torch.nn.BatchNorm2d | torch.nn.LayerNorm):
            part.weight.uniform_(0.8, 1.2)
            part.bias.normal_(0.1, 0.1)
    return module.eval()


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def linear(layer, x):
    return x @ numbers(layer.weight).T + (0 if layer.bias is None else numbers(layer.bias))


def windows(x, side, padding):
    """[C, rows, columns, side, side]"""
    return sliding_window_view(np.pad(x, ((0, 0), (padding, padding), (padding, padding))), (side, side), (1, 2))


def convolve(x, weight, padding=None):
    side = weight.shape[-1]
    return np.einsum("chwij,ocij->ohw", windows(x, side, side // 2 if padding is None else padding), weight)


def unit(layer, x):
    norm, (stride, _) = layer.norm, layer.conv.stride
    y = convolve(x, numbers(layer.conv.weight))[:, ::stride, ::stride].T
    y = (y - numbers(norm.running_mean)) / np.sqrt(numbers(norm.running_var) + norm.eps)
    y = (y * numbers(norm.weight) + numbers(norm.bias)).T
    return relu(y) if layer.relu else y


def bilinear(x, column, row):
    """At a place in cells, where a cell's middle is half a cell from its corner."""
    column, row = np.clip(column - 0.5, 0, x.shape[2] - 1), np.clip(row - 0.5, 0, x.shape[1] - 1)
    across, down = (relu(1 - np.abs(np.arange(side) - at)) for side, at in ((x.shape[2], column), (x.shape[1], row)))
    return x @ across @ down


def roi_align(x, left, top, right, bottom):
    middles = (np.arange(7) + 0.5) / 7
    bins = [[bilinear(x, left + u * (right - left), top + v * (bottom - top)) for u in middles] for v in middles]
    return np.moveaxis(bins, 2, 0)

"""The large frozen model that guides training: DINOv2 ViT-S/14 (Oquab et al., 2023)."""

import copy
import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hullspot.runtime.resampling import resample
from hullspot.train.model.layers import IMAGENET_MEAN, IMAGENET_STD
from hullspot.train.optimising import mixed_precision
from hullspot.train.pretrained import load_pretrained

REPOSITORY = "facebook/dinov2-small"
PATCH_PX = 14
CHANNELS = 384
_LAYERS, _HEADS = 12, 6
_WINDOW_PATCHES = 28  # Attention is quadratic, so an image is described window by window.


class Teacher:
    """Describes pixels with features that tell unseen kinds of object apart."""

    def __init__(self, device: torch.device, alternative: str = "") -> None:
        self._device = device
        self._weights = {name: value.to(device) for name, value in load_pretrained(REPOSITORY, alternative).items()}

    @torch.no_grad()
    def describe_chips(self, chips: np.ndarray) -> Tensor:
        """`summarise`, for any number of chips, in mixed precision. The result is on the CPU."""
        with mixed_precision(self._device):
            parts = [self.summarise(torch.tensor(chips[start : start + 16])) for start in range(0, len(chips), 16)]
        return torch.cat(parts).cpu()

    def summarise(self, chips: Tensor) -> Tensor:
        """One unit vector for each chip, from its class token and its middle: [N, H, W, 3] -> [N, 2 * CHANNELS]."""
        summary, patches = self._tokens(chips)
        middle = patches[:, 1:-1, 1:-1].mean((1, 2))
        return torch.cat([functional.normalize(summary), functional.normalize(middle)], 1) / math.sqrt(2)

    @torch.no_grad()
    def describe_image(self, pixels: np.ndarray, cell_px: float) -> Tensor:
        """A feature for each cell of about `cell_px`, on the CPU: [H, W, 3] -> [rows, columns, CHANNELS]."""
        rows, columns = (max(1, round(side / cell_px)) for side in pixels.shape[:2])
        image = torch.tensor(resample(pixels, columns * PATCH_PX, rows * PATCH_PX))
        with mixed_precision(self._device):
            bands = [[self._tokens(image[None, y, x])[1][0] for x in _windows(columns)] for y in _windows(rows)]
        return torch.cat([torch.cat(band, 1) for band in bands]).cpu()

    def on_cpu(self) -> "Teacher":
        moved = copy.copy(self)
        moved._device, moved._weights = torch.device("cpu"), {name: each.cpu() for name, each in self._weights.items()}
        return moved

    def _tokens(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The class token [B, C] and the patch tokens [B, rows, columns, C]."""
        weights, (rows, columns) = self._weights, (int(side) // PATCH_PX for side in images.shape[1:3])
        x = images.to(self._device).float()
        x = ((x - x.new_tensor(IMAGENET_MEAN)) / x.new_tensor(IMAGENET_STD)).permute(0, 3, 1, 2)
        x = functional.conv2d(x, *self._pair("embeddings.patch_embeddings.projection"), stride=PATCH_PX)
        x = functional.pad(x.reshape(-1, CHANNELS, rows * columns).transpose(1, 2), (0, 0, 1, 0))
        positions = weights["embeddings.position_embeddings"]
        side = math.isqrt(int(positions.shape[1]) - 1)
        grid = positions[0, 1:].t().reshape(1, CHANNELS, side, side)
        grid = functional.interpolate(grid, (rows, columns), mode="bicubic").flatten(2).transpose(1, 2)
        x = x + torch.cat([weights["embeddings.cls_token"] + positions[:, :1], grid], 1)
        for layer in range(_LAYERS):
            x = self._block(x, f"encoder.layer.{layer}")
        x = self._norm(x, "layernorm")
        return x[:, 0], x[:, 1:].reshape(-1, rows, columns, CHANNELS)

    def _block(self, x: Tensor, name: str) -> Tensor:
        normed = self._norm(x, f"{name}.norm1")
        heads = (-1, int(x.shape[1]), _HEADS, CHANNELS // _HEADS)
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}").reshape(heads).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value, scale=heads[3] ** -0.5)
        attended = attended.transpose(1, 2).reshape(*heads[:2], CHANNELS)
        x = x + self._linear(attended, f"{name}.attention.output.dense") * self._weights[f"{name}.layer_scale1.lambda1"]
        hidden = functional.gelu(self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return x + self._linear(hidden, f"{name}.mlp.fc2") * self._weights[f"{name}.layer_scale2.lambda1"]

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self._pair(name))

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (CHANNELS,), *self._pair(name), eps=1e-6)


def _windows(patches: int) -> list[slice]:
    edges = np.linspace(0, patches, math.ceil(patches / _WINDOW_PATCHES) + 1).round().astype(int) * PATCH_PX
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]

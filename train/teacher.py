"""The large frozen model that guides training: DINOv2 ViT-S/14 (Oquab et al., 2023)."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hullspot.runtime.resampling import resample
from hullspot.train.optimising import mixed_precision
from hullspot.train.pretrained import load_pretrained

REPOSITORY = "facebook/dinov2-small"
PATCH_PX = 14
CHANNELS = 384
_LAYERS, _HEADS = 12, 6
_WINDOW_PATCHES = 28  # Attention is quadratic, so an image is described window by window.
_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Teacher:
    """Describes pixels with features that tell unseen kinds of object apart."""

    def __init__(self, device: torch.device, alternative: str = "") -> None:
        self._device = device
        self._weights = {name: value.to(device) for name, value in load_pretrained(REPOSITORY, alternative).items()}

    def describe_chips(self, chips: np.ndarray) -> Tensor:
        """One unit vector for each chip, from its summary and its middle: [N, H, W, 3] -> [N, 2 * CHANNELS]."""
        parts = []
        for start in range(0, len(chips), 16):
            summary, patches = self._tokens(chips[start : start + 16])
            middle = patches[:, 1:-1, 1:-1].mean((1, 2))
            parts.append(torch.cat([functional.normalize(summary), functional.normalize(middle)], 1))
        return torch.cat(parts) / math.sqrt(2)

    def describe_image(self, pixels: np.ndarray, cell_px: float) -> Tensor:
        """A feature for each cell of about `cell_px`: [H, W, 3] -> [rows, columns, CHANNELS]."""
        rows, columns = (max(1, round(side / cell_px)) for side in pixels.shape[:2])
        pixels = resample(pixels, columns * PATCH_PX, rows * PATCH_PX)
        bands = [[self._tokens(pixels[None, y, x])[1][0] for x in _windows(columns)] for y in _windows(rows)]
        return torch.cat([torch.cat(band, 1) for band in bands])

    @torch.no_grad()
    def _tokens(self, images: np.ndarray) -> tuple[Tensor, Tensor]:
        """The class token [B, C] and the patch tokens [B, rows, columns, C], on the CPU."""
        weights = self._weights
        x = torch.tensor(images, device=self._device).float()
        x = ((x - x.new_tensor(_MEAN)) / x.new_tensor(_STD)).permute(0, 3, 1, 2)
        x = functional.conv2d(x, *self._pair("embeddings.patch_embeddings.projection"), stride=PATCH_PX)
        positions = weights["embeddings.position_embeddings"]
        grid = positions[:, 1:].mT.unflatten(2, (math.isqrt(positions.shape[1] - 1), -1))
        shape = x.shape[2:]
        x = (x + functional.interpolate(grid, shape, mode="bicubic")).flatten(2).mT
        x = torch.cat([(weights["embeddings.cls_token"] + positions[:, :1]).expand(len(x), -1, -1), x], 1)
        with mixed_precision(self._device):
            for layer in range(_LAYERS):
                x = self._block(x, f"encoder.layer.{layer}")
        x = self._norm(x, "layernorm").cpu()
        return x[:, 0], x[:, 1:].unflatten(1, shape)

    def _block(self, x: Tensor, name: str) -> Tensor:
        normed = self._norm(x, f"{name}.norm1")
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}").unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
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

"""The GCU's assignment of pixels to vertices: the reference twin of gcu.cu, and its launches."""

import math
from collections.abc import Sequence

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.kernels.launching import Launch, check_sizes, element_type

GRAPHS = (4, 8)  # the vertices of each
VERTICES = sum(GRAPHS)
_SOURCE = "gcu.cu"
_TILE = 64  # as in gcu.cu
_BLOCKS = 512  # enough to fill a large GPU


def assign_vertices(
    features: np.ndarray, centres: np.ndarray, sigma: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share each pixel among the vertices of each graph (eq. 5).

    [B, C, H, W] and two of [12, C] -> Q [B, 12, HW], the weighted sums [B, 12, C] and the masses [B, 12].
    """
    x = features.reshape(*features.shape[:2], -1).astype(np.float64)
    logits = -0.5 * np.square((x[:, None] - centres[..., None]) / sigma[..., None]).sum(2)
    odds = [np.exp(graph - graph.max(1, keepdims=True)) for graph in np.split(logits, GRAPHS[:1], 1)]
    q = np.concatenate([graph / graph.sum(1, keepdims=True) for graph in odds], 1)
    return q, q @ x.swapaxes(1, 2), q.sum(2)


def result_shapes(features: Sequence[int]) -> list[tuple[int, ...]]:
    batch, channels, height, width = features
    return [(batch, VERTICES, height * width), (batch, VERTICES, channels), (batch, VERTICES)]


def workspace_floats(features: Sequence[int]) -> int:
    return features[0] * _slices(features) * VERTICES * (features[1] + 1)


def plan_assign_vertices(addresses: Sequence[int], shapes: Sequence[Sequence[int]], half: bool) -> list[Launch]:
    """`addresses` are those of the twin's arguments, its results and the workspace; `shapes` those of its arguments."""
    shape, *constants = map(tuple, shapes)
    if len(shape) != 4 or constants != [(VERTICES, shape[1])] * 2:
        raise HullspotError(f"features must be [B, C, H, W], and centres and sigma [12, C], not {[shape, *constants]}.")
    check_sizes(shape, *constants)
    features, centres, sigma, q, sums, masses, partial = addresses
    batch, channels, height, width = shape
    sizes = (batch, channels, height * width, _slices(shape))
    return [
        Launch(_SOURCE, f"assign_vertices<{element_type(half)}>", (features, centres, sigma, q, partial), sizes),
        Launch(_SOURCE, "gather_slices<32>", (partial, sums, masses), (batch, channels, _slices(shape))),
    ]


def _slices(features: Sequence[int]) -> int:
    batch, _, height, width = features
    return min(math.ceil(height * width / _TILE), math.ceil(_BLOCKS / batch))

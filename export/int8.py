"""Calibrating INT8, and choosing the layers that must stay float."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx

from hullspot.export.activity import measure_activity
from hullspot.export.grids import PIXEL_GRID, Grid, activation_grid, weight_grid
from hullspot.export.pairs import CLASS_LAYER, rounded_tensors, with_pairs
from hullspot.export.parity import Drift
from hullspot.runtime.backends.choice import choose_backend, open_backend
from hullspot.runtime.backends.contract import Maps
from hullspot.runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend

_QUANTISED_PARTS = ("/backbone/", "/neck/", CLASS_LAYER)  # Rounding the box layer would move the boxes, for no gain.
_FAULT = 4  # times the tolerance: more than another backend's own rounding
_SEARCH_TILES = 6
_HELD_OUT = 4  # One tile in so many sets no range, so that the check also sees values that are clipped.


@dataclass(frozen=True)
class Tolerance:
    """Within this drift, INT8 moved validation AP up as often as down."""

    scores: float = 0.025
    boxes: float = 0.05

    def share_used(self, drift: Drift) -> float:
        return max(drift.scores / self.scores, drift.boxes / self.boxes)


@dataclass(frozen=True, eq=False)
class Quantised:
    model: onnx.ModelProto
    drift: Drift
    float_blocks: tuple[str, ...]


def quantise(model: onnx.ModelProto, tiles: np.ndarray, reference: Maps, tolerance: Tolerance) -> Quantised:
    """Calibrate on the tiles. While the result strays too far from `reference`, its worst block stays float."""
    block_of = {node.name: _block(node.name) for node in model.graph.node if _can_be_int8(node)}
    grids = _calibrate(model, block_of, tiles[np.arange(len(tiles)) % _HELD_OUT > 0])

    def attempt(float_blocks: Collection[str], part: slice = slice(None)) -> Quantised:
        candidate = with_pairs(model, {name for name, block in block_of.items() if block not in float_blocks}, grids)
        outputs = OnnxRuntimeBackend(candidate.SerializeToString()).run(tiles[part].copy())
        return Quantised(
            candidate, Drift.between((reference[0][part], reference[1][part]), outputs), tuple(float_blocks)
        )

    best = attempt([])
    if tolerance.share_used(best.drift) > 1:
        blocks, some = set(block_of.values()), slice(None, None, max(1, len(tiles) // _SEARCH_TILES))
        worst_first = sorted(
            sorted(blocks), key=lambda block: -tolerance.share_used(attempt(blocks - {block}, some).drift)
        )
        for count in range(1, len(blocks) + 1):
            if tolerance.share_used((best := attempt(worst_first[:count])).drift) <= 1:
                break
    if not _runs_by_default(best.model, tiles[:_SEARCH_TILES], reference, tolerance):
        return attempt(sorted(set(block_of.values())))
    return best


def _runs_by_default(model: onnx.ModelProto, tiles: np.ndarray, reference: Maps, tolerance: Tolerance) -> bool:
    """Each backend rewrites an INT8 graph in its own way, so the one that is taken by default is checked too."""
    outputs = open_backend(choose_backend("auto"), model.SerializeToString()).run(tiles.copy())
    drift = Drift.between((reference[0][: len(tiles)], reference[1][: len(tiles)]), outputs)
    return tolerance.share_used(drift) <= _FAULT


def _calibrate(model: onnx.ModelProto, nodes: Collection[str], tiles: np.ndarray) -> dict[str, Grid]:
    activity = measure_activity(model, rounded_tensors(model.graph, nodes), tiles)
    weights = {item.name: onnx.numpy_helper.to_array(item) for item in model.graph.initializer}
    reads = [node.input[:2] for node in model.graph.node if node.op_type == "Conv" and node.name in nodes]
    grids = {name: activation_grid(values) for name, values in activity.items()}
    grids |= {weight: weight_grid(weights[weight], activity[tensor]) for tensor, weight in reads}
    return grids | {reads[0][0]: PIXEL_GRID}


def _can_be_int8(node: onnx.NodeProto) -> bool:
    return node.op_type in ("Conv", "Add", "Resize") and node.name.startswith(_QUANTISED_PARTS)


def _block(node_name: str) -> str:
    """The block of layers that a node is in, such as `backbone/blocks.2.1` or `neck/mix_8`."""
    part, *modules, _ = node_name.strip("/").split("/")
    numbered = [module for module in modules if module.startswith("blocks.")]
    return "/".join([part, *(numbered[-1:] or modules[:1])])

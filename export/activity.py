"""The values that a graph's inner tensors take on some tiles."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import onnx

from hullspot.runtime.backends.contract import INPUT_NAME
from hullspot.runtime.backends.onnxruntime_cpu import open_session


@dataclass(frozen=True, eq=False)
class Activity:
    """Of one tensor, for each channel."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def measure_activity(model: onnx.ModelProto, tensors: Iterable[str], tiles: np.ndarray) -> dict[str, Activity]:
    names, probe = list(dict.fromkeys(tensors)), copy.deepcopy(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probe.SerializeToString())
    by_tile = [[_moments(value) for value in session.run(names, {INPUT_NAME: tile[None]})] for tile in tiles]
    activity = {}
    for name, moments in zip(names, zip(*by_tile, strict=True), strict=True):
        low, high, mean, square = np.stack(moments, 1)
        activity[name] = Activity(low.min(0), high.max(0), mean.mean(0), square.mean(0) - mean.mean(0) ** 2)
    return activity


def _moments(value: np.ndarray) -> np.ndarray:
    cells = value.swapaxes(0, 1).reshape(value.shape[1], -1)
    return np.stack([cells.min(1), cells.max(1), cells.mean(1), np.einsum("ij,ij->i", cells, cells) / cells.shape[1]])

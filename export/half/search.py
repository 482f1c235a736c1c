"""Finding the nodes that overflow or cancel in FP16, on real pixels."""

import copy
from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hullspot.export.graph_edits import lift_constants, makers_of, tensors_of_type
from hullspot.export.half.convert import to_half
from hullspot.export.half.plan import HalfPlan
from hullspot.export.half.rules import half_nodes
from hullspot.export.half.simulate import HalfSimulator
from hullspot.export.parity import Drift
from hullspot.runtime.backends.contract import INPUT_NAME, OUTPUT_NAMES, Maps
from hullspot.runtime.backends.onnxruntime_cpu import open_session

_LARGEST = float(np.finfo(np.float16).max) / 8  # Other imagery may excite a layer more than these tiles do.
_SCORE_DRIFT, _BOX_DRIFT = 0.005, 0.01  # a fifth of what INT8 is allowed
_TRIED_TILES = 6
# Each round blames the places where the error grows by this share of the most that it grows anywhere.
_ROUNDS = (0.5, 0.5, 0.25, 0.25, 0.1, 0.1, 0.03, 0.01)


def plan_half(model: onnx.ModelProto, tiles: np.ndarray, known: Collection[str] = ()) -> HalfPlan:
    """For a float graph and uint8 tiles [N, H, W, 3]. Ranges come from all the tiles, and drift from a few.

    `known` are the nodes that a check on other pixels kept in FP32.
    """
    model = copy.deepcopy(model)
    lift_constants(model.graph)
    floats = tensors_of_type(model, TensorProto.FLOAT)
    able = half_nodes(model.graph, floats)
    (scores, code), peaks = _measure(model, tiles, able, floats)
    large = {name for name, peak in peaks.items() if not peak <= _LARGEST}
    fp32 = able & {node.output[0] for node in model.graph.node if large.intersection([*node.input, *node.output])}
    fp32 |= able.intersection(known)
    tried = np.argsort(-scores.max((1, 2, 3)))[:_TRIED_TILES]
    shares = iter(_ROUNDS)
    while True:
        outputs = HalfSimulator(to_half(model, fp32)).run(tiles[tried])
        drift = Drift.between((scores[tried], code[tried]), outputs)
        if fp32 == able or (drift.scores <= _SCORE_DRIFT and drift.boxes <= _BOX_DRIFT):
            return HalfPlan(tuple(sorted(fp32)), len(tiles), drift.scores, drift.boxes)
        worst = tried[np.abs(outputs[0] - scores[tried]).max((1, 2, 3)).argmax()]
        share = next(shares, None)
        blamed = _blame(model, tiles[worst], fp32, able - fp32, floats, share) if share else None
        fp32 |= blamed or able


def _measure(
    model: onnx.ModelProto, tiles: np.ndarray, able: Collection[str], floats: Collection[str]
) -> tuple[Maps, dict[str, float]]:
    """The FP32 outputs, and the largest magnitude in each tensor that a node in `able` touches."""
    nodes = [node for node in model.graph.node if node.output[0] in able]
    touched = {name for node in nodes for name in (*node.input, *node.output) if name in floats}
    weights = {item.name: numpy_helper.to_array(item) for item in model.graph.initializer if item.name in touched}
    inner, probe = sorted(touched - weights.keys()), copy.deepcopy(model)
    for name in inner:
        probe.graph.node.append(helper.make_node("Abs", [name], [f"{name}.size"]))
        probe.graph.node.append(helper.make_node("ReduceMax", [f"{name}.size"], [f"{name}.peak"], keepdims=0))
        probe.graph.output.append(onnx.ValueInfoProto(name=f"{name}.peak"))
    session = open_session(probe.SerializeToString(), optimise=False)
    wanted = [*OUTPUT_NAMES, *(f"{name}.peak" for name in inner)]
    scores, code, *peaks = zip(*(session.run(wanted, {INPUT_NAME: tile[None]}) for tile in tiles), strict=True)
    values = weights | dict(zip(inner, map(np.array, peaks), strict=True))
    largest = {name: float(np.abs(value).max(initial=0)) for name, value in values.items()}
    return (np.concatenate(scores), np.concatenate(code)), largest


def _blame(
    model: onnx.ModelProto, tile: np.ndarray, fp32: set[str], half: set[str], floats: Collection[str], share: float
) -> set[str]:
    """FP16 nodes at and just before the places where the error grows most.

    A difference that cancels is itself exact. The harm is done where its inputs are rounded.
    """
    makers = makers_of(model.graph)
    watched = [name for name in makers if name in floats]
    exact, rounded = (HalfSimulator(form, watched).inspect(tile) for form in (model, to_half(model, fp32)))
    errors: dict[str, float] = {}  # for each tensor, the worst on the way to it
    growth: dict[str, float] = {}
    nearest: dict[str, set[str]] = {}  # for each tensor, the FP16 nodes that it comes from by way of FP32 alone
    blamed: dict[str, set[str]] = {}
    for name in watched:
        own, sources = half & {makers[name].output[0]}, [one for one in makers[name].input if one in nearest]
        before = max((errors[source] for source in sources), default=0)
        errors[name] = max(before, _relative_error(exact[name], rounded[name]))
        growth[name] = errors[name] - before
        nearest[name] = own or set().union(*(nearest[source] for source in sources))
        blamed[name] = nearest[name] | half.intersection(makers[source].output[0] for source in sources)
    most = max(growth[name] for name in watched if blamed[name])
    return set().union(*(blamed[name] for name in watched if growth[name] >= share * most))


def _relative_error(exact: np.ndarray, rounded: np.ndarray) -> float:
    """From 0 to 1, against the tensor's spread: a large offset must not hide the loss of what rides on it."""
    error = np.abs(rounded - exact).mean() / (exact.std() + 1e-12)
    return float(error) if error < 1 else 1.0

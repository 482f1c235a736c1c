"""FP16: the simulation of its arithmetic, and finding what it would spoil."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from hullspot.export.graph_edits import tensors_of_type
from hullspot.export.half.convert import to_half
from hullspot.export.half.plan import HalfPlan
from hullspot.export.half.search import plan_half
from hullspot.export.half.simulate import HalfSimulator
from hullspot.export.pairs import without_pairs
from hullspot.export.parity import Drift
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import evaluate
from hullspot.runtime.model_file import read_model
from hullspot.runtime.pipeline import DetectSettings, Pipeline

TILES = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)


def chain(*steps):
    """A model that scales the pixels to 0..1, takes the steps (op, constant), and ends in two layers."""
    rng = np.random.default_rng(0)
    weights = {"mix": rng.normal(size=(4, 3, 1, 1)), "classes": rng.normal(size=(2, 4, 1, 1))}
    weights["code"] = rng.normal(size=(9, 4, 1, 1)) / 10
    nodes = [
        helper.make_node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["values"], ["step0"], perm=[0, 3, 1, 2]),
    ]
    for index, (op, constant) in enumerate([("Mul", 1 / 255), *steps], 1):
        weights[f"constant{index}"] = constant
        nodes.append(helper.make_node(op, [f"step{index - 1}", f"constant{index}"], [f"step{index}"]))
    nodes += [
        helper.make_node("Conv", [nodes[-1].output[0], "mix"], ["mixed"]),
        helper.make_node("Conv", ["mixed", "classes"], ["logits"]),
        helper.make_node("Sigmoid", ["logits"], ["scores"]),
        helper.make_node("Conv", ["mixed", "code"], ["boxes"]),
    ]
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [None, None, None, 3])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in ("scores", "boxes")],
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


OVERFLOWS = chain(("Mul", 400), ("Mul", 400), ("Mul", 1 / 400), ("Mul", 1 / 400))
CANCELS = chain(("Mul", 1), ("Add", 2000), ("Mul", 1), ("Sub", 2000))
UNDERFLOWS = chain(("Mul", 1e-4), ("Mul", 1e-3), ("Mul", 5e3), ("Mul", 2e3))


def drift_of(model, fp32):
    return Drift.between(HalfSimulator(model).run(TILES), HalfSimulator(to_half(model, fp32)).run(TILES))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model", [OVERFLOWS, CANCELS, UNDERFLOWS], ids=["overflow", "cancel", "underflow"])
def test_the_simulation_is_numpys_half_precision_to_the_bit(model):
    half = to_half(model, ())
    onnx.checker.check_model(half, full_check=True)
    (expected,) = ReferenceEvaluator(half).run(["step5"], {"pixels": TILES[:1]})
    assert expected.dtype == np.float16
    np.testing.assert_array_equal(HalfSimulator(half, ["step5"]).inspect(TILES[0])["step5"], expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model", [OVERFLOWS, CANCELS, UNDERFLOWS], ids=["overflow", "cancel", "underflow"])
def test_what_fp16_would_spoil_stays_fp32_and_the_rest_does_not(model):
    assert drift_of(model, ()).scores > 0.01
    plan = plan_half(model, TILES)
    assert drift_of(model, plan.fp32).scores < 0.002
    assert {"step3", "step4"} <= set(plan.fp32)
    assert "logits" in tensors_of_type(to_half(model, plan.fp32), TensorProto.FLOAT16)


def test_values_near_the_limit_stay_fp32_for_brighter_imagery():
    model = chain(("Mul", 200), ("Mul", 200), ("Mul", 1 / 200), ("Mul", 1 / 200))
    assert drift_of(model, ()).scores < 0.002
    assert plan_half(model, TILES).fp32 == ("step3", "step4")


def test_a_taught_model_is_fp16_but_for_its_coordinates_and_keeps_its_ap(model, harbours):
    file = read_model(model)
    graph, info = file.model, file.info
    floats = without_pairs(graph)
    half = to_half(floats, HalfPlan.stored_in(graph).fp32)
    halves = tensors_of_type(half, TensorProto.FLOAT16)
    assert all(node.output[0] in halves for node in half.graph.node if node.op_type == "Conv")
    labels = read_labels(harbours / "unseen.json", None)
    exact, rounded = (
        evaluate(Pipeline(HalfSimulator(form), info, DetectSettings(0.001)), labels).ap50 for form in (floats, half)
    )
    assert rounded >= exact - 0.005 > 0.7
    # Near 3000, FP16 would step by 2 px.
    wide = np.random.default_rng(0).integers(256, size=(1, 32, 3200, 3), dtype=np.uint8)
    a, b = (HalfSimulator(form).run(wide)[1][:, 0] for form in (floats, half))
    assert 0 < np.abs(a - b).max() < 0.3

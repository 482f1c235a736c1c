"""The fold, the ONNX file and INT8."""

import numpy as np
import onnx
import pytest
import torch

from hullspot import HullspotError
from hullspot.demo.harbour import Harbour
from hullspot.export.fold import fold
from hullspot.export.int8 import Tolerance, quantise
from hullspot.export.onnx_writer import to_onnx
from hullspot.export.pairs import without_pairs
from hullspot.export.parity import Drift, check_exact
from hullspot.runtime.backends.choice import BACKENDS, backend_status, open_backend
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.torch_backend import TorchBackend

TENSORRT_BUILDS = {
    *("Add", "Cast", "Concat", "Constant", "Conv", "Gather", "Mul", "Range", "Relu", "Resize", "Shape", "Sigmoid"),
    *("Split", "Transpose", "Unsqueeze"),
}


@pytest.fixture(scope="module")
def network(taught):
    return Checkpoint.load(taught.checkpoint).model


@pytest.fixture(scope="module")
def tiles():
    return np.stack([Harbour(seed).pixels[::2, ::2] for seed in range(40, 44)])


def test_the_fold_equals_reweighting_each_class_by_hand(taught, tiles):
    network = Checkpoint.load(taught.checkpoint).model
    network.know(network.vectors * torch.rand(3, network.vectors.shape[1], generator=torch.manual_seed(0)).add(0.5))
    with torch.no_grad():
        features, code = (value.double().numpy() for value in network.query(torch.from_numpy(tiles)))
        vectors, presence, prior = (
            value.numpy() for value in (network.vectors, network.head.presence, network.head.prior)
        )
        reweighted = features[:, None] * vectors[:, :, None, None]
        logits = np.einsum("bkchw,c->bkhw", reweighted, presence) + prior
    folded = fold(network)
    assert not any(isinstance(module, torch.nn.BatchNorm2d | torch.nn.LayerNorm) for module in folded.modules())
    assert Drift.between((1 / (1 + np.exp(-logits)), code), TorchBackend(folded).run(tiles)).worst < 1e-4


@pytest.mark.parametrize("backend", [name for name in BACKENDS if backend_status(name)[0]])
def test_the_file_without_its_pairs_is_the_float_model_at_any_size(model, network, tiles, backend):
    runner = open_backend(backend, without_pairs(onnx.load(model)).SerializeToString())
    for batch in (tiles, tiles[:1, :32, :288].copy()):
        assert Drift.between(TorchBackend(network).run(batch), runner.run(batch)).worst < 1e-4


def test_the_file_is_plain_onnx_that_takes_uint8(model):
    graph = onnx.load(model)
    onnx.checker.check_model(graph, full_check=True)
    (pixels,) = graph.graph.input
    assert pixels.type.tensor_type.elem_type == onnx.TensorProto.UINT8
    assert [node.op_type for node in graph.graph.node if pixels.name in node.input] == ["Cast"]
    assert {node.op_type for node in graph.graph.node} >= {"QuantizeLinear", "DequantizeLinear"}
    assert {node.op_type for node in without_pairs(graph).graph.node} <= TENSORRT_BUILDS


def test_the_class_layer_reads_int8_and_its_logits_are_not_rounded(network, tiles):
    reference = TorchBackend(network).run(tiles)
    nodes = quantise(to_onnx(fold(network)), tiles, reference, Tolerance(np.inf, np.inf)).model.graph.node
    makers = {node.output[0]: node for node in nodes}
    layer = makers[makers["scores"].input[0]]
    assert [makers[name].op_type for name in layer.input[:2]] == ["DequantizeLinear"] * 2
    assert layer.op_type == "Conv"


def test_a_block_that_int8_would_ruin_stays_float(network, tiles):
    folded = fold(network)
    first, second = (unit.conv for unit in folded.backbone.blocks[1])
    with torch.no_grad():
        # The same function, but one channel now takes the whole range of the tensor between the two layers.
        channel = first.bias.argmax()
        first.weight[channel] *= 1000
        first.bias[channel] *= 1000
        second.weight[:, channel] /= 1000
    reference = TorchBackend(folded).run(tiles)
    unguarded = quantise(to_onnx(folded), tiles, reference, Tolerance(np.inf, np.inf))
    guarded = quantise(to_onnx(folded), tiles, reference, Tolerance())
    assert unguarded.float_blocks == ()
    assert set(guarded.float_blocks[:2]) == {"backbone/blocks.1.0", "backbone/blocks.1.1"}
    assert len(guarded.float_blocks) < 6
    assert unguarded.drift.scores > 0.1
    assert Tolerance().share_used(guarded.drift) <= 1


@pytest.mark.parametrize("error", [0.002, np.nan])
def test_a_step_that_changes_the_outputs_is_caught(network, tiles, error):
    scores, code = TorchBackend(network).run(tiles)
    with pytest.raises(HullspotError, match="the fold changed"):
        check_exact("the fold", (scores, code), (scores + error, code))

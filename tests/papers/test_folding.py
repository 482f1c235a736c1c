"""The papers' presets, from a training step to the exported graph."""

import numpy as np
import pytest
import torch

from hullspot.core.box_code import encode_boxes
from hullspot.core.geometry import corners_of_xyxy
from hullspot.demo.harbour import Harbour
from hullspot.export.fold import fold
from hullspot.export.int8 import Tolerance, quantise
from hullspot.export.onnx_writer import to_onnx
from hullspot.export.parity import Drift
from hullspot.runtime.backends.choice import BACKENDS, backend_status, open_backend
from hullspot.runtime.backends.openvino_cpu import SETTLED_AFTER
from hullspot.train.model.design import SWITCHES, Design
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.optimising import Method, Stepper
from hullspot.train.papers.losses import Truth
from hullspot.train.papers.objective import episode_loss
from hullspot.train.torch_backend import TorchBackend
from tests.paper_models import random_chips, untrained

ARCHS = ("context", "relation")
ABLATED = [(arch, {"without": (part,)}) for arch in ARCHS for part in SWITCHES[arch]]
ABLATED += [(arch, {"without": SWITCHES[arch]}) for arch in ARCHS] + [("relation", {"window": 7})]


@pytest.fixture(scope="module")
def tiles():
    return np.stack([Harbour(seed).pixels[:384:4, :512:4] for seed in (40, 41)])


def loss_of(model, tiles):
    """With an object on the first anchor of each scale's every cell, so that some proposals match one."""
    xyxy = np.array([
        [x - side / 2, y - side / 2, x + side / 2, y + side / 2]
        for stride, side in ((8, 24), (16, 64), (32, 160))
        for x in np.arange(stride / 2, 128, stride)
        for y in np.arange(stride / 2, 96, stride)
    ])  # fmt: skip
    code = torch.tensor(encode_boxes(xyxy, corners_of_xyxy(xyxy))).float()
    known = [torch.ones(len(tiles), 96 * 128 // stride**2, dtype=torch.bool) for stride in (8, 16, 32)]
    truth = Truth(torch.zeros(len(code), dtype=torch.long), torch.arange(len(code)) % 3, code, known)
    levels = model.train().extract(torch.from_numpy(tiles))
    return episode_loss(model, levels, model.encode(random_chips(3, 2, 64), torch.arange(3)), truth)


@pytest.mark.parametrize("arch", ARCHS)
def test_a_full_size_preset_takes_a_step_folds_and_exports(arch, tiles):
    model = untrained(arch, tiles, width=1.0)
    before = model.backbone.stem.conv.weight.clone()
    Stepper([(model.parameters(), 1e-5)], 1, torch.device("cpu"), Method(muon=False)).step(loss_of(model, tiles), 0)
    assert not torch.equal(before, model.backbone.stem.conv.weight)
    unfolded, folded = TorchBackend(model).run(tiles), fold(model)
    assert Drift.between(unfolded, TorchBackend(folded).run(tiles)).worst < 1e-4
    exported = open_backend("onnxruntime", to_onnx(folded).SerializeToString())
    assert Drift.between(unfolded, exported.run(tiles)).worst < 1e-4


@pytest.mark.parametrize(("arch", "design"), [*((arch, {}) for arch in ARCHS), *ABLATED], ids=str)
def test_every_variant_trains_all_its_weights_and_folds(arch, design, tiles):
    torch.manual_seed(0)
    fresh = PaperDetector(Design(arch, 0.125, **design), 3)
    fresh.train().start_vertices(torch.from_numpy(tiles))
    loss_of(fresh, tiles).backward()
    idle = {name.split(".")[0] for name, weights in fresh.named_parameters() if weights.grad is None}
    assert idle <= {"maps"} | (set() if "attention" in design.get("without", ()) else {"kernels"})
    model = untrained(arch, tiles, **design)
    assert Drift.between(TorchBackend(model).run(tiles), TorchBackend(fold(model)).run(tiles)).worst < 1e-4


@pytest.mark.parametrize("arch", ARCHS)
def test_the_graph_takes_any_size_on_every_backend_and_has_no_support_side(arch, tiles):
    model = untrained(arch, tiles)
    graph = to_onnx(fold(model))
    for name in (name for name in BACKENDS if backend_status(name)[0]):
        backend = open_backend(name, graph.SerializeToString())
        for batch in (tiles, tiles[:1, :32, :32].copy()):
            assert Drift.between(TorchBackend(model).run(batch), backend.run(batch)).worst < 1e-4
    kinds = {node.op_type for node in graph.graph.node}
    assert not kinds & {"BatchNormalization", "LayerNormalization", "RoiAlign", "NonMaxSuppression"}
    assert ("GridSample" in kinds) == (arch == "relation")
    assert not any("/support/" in node.name or "/terms/" in node.name for node in graph.graph.node)
    # One convolution for each scale serves all classes, so the features are never copied for each.
    assert [node.op_type for node in graph.graph.node if "/correlation/" in node.name] == ["Conv"] * 3


@pytest.mark.skipif(not backend_status("openvino")[0], reason="compares two backends")
@pytest.mark.parametrize("arch", ARCHS)
def test_the_backends_agree_on_the_int8_graph(arch, tiles):
    folded = fold(untrained(arch, tiles, without=SWITCHES[arch]))
    int8 = quantise(to_onnx(folded), tiles, TorchBackend(folded).run(tiles), Tolerance(np.inf, np.inf))
    first, second = (open_backend(name, int8.model.SerializeToString()) for name in BACKENDS)
    tile = Harbour(40).pixels[None, :448:2, :448:2].copy()
    expected = second.run(tile)[1][:, 2:]
    for _ in range(SETTLED_AFTER + 1):  # OpenVINO then compiles it again, for this shape.
        assert np.abs(first.run(tile)[1][:, 2:] - expected).mean() < 0.15 * expected.std((0, 2, 3)).mean()

"""The papers' presets as TensorRT engines, with and without plugins. tensorrt-rtx does the builds."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import hullspot
from benches.gpu.engines import write_untrained
from hullspot.core.errors import HullspotError
from hullspot.demo.harbour import Harbour
from hullspot.export.graph_edits import tensors_of_type
from hullspot.export.half.convert import to_half
from hullspot.export.half.simulate import HalfSimulator
from hullspot.kernels import plugins
from hullspot.runtime.backends.tensorrt.engine_file import read_engine
from hullspot.runtime.backends.tensorrt.library import RTX
from hullspot.workflows.exporting import export_model
from tests.kernels.simulated import launch_on_cpu
from tests.nvidia import needs
from tests.paper_models import untrained

PLUGINS = {"context": plugins.ASSIGNMENT, "relation": plugins.CORRELATION}


@pytest.fixture(scope="module", params=PLUGINS)
def paper_model(request, tmp_path_factory):
    pixels = Harbour(21).pixels
    model = untrained(request.param, [pixels[:128, :128], pixels[256:384, 256:384]])
    return write_untrained(model, 3, tmp_path_factory.mktemp("paper") / f"{request.param}.onnx")


@pytest.mark.parametrize("with_plugins", [False, True])
def test_the_papers_presets_build(paper_model, with_plugins, tmp_path):
    needs(RTX)
    export_model(paper_model, tmp_path / "m.engine", tile="160x128", plugins=with_plugins)
    content, _, info = read_engine(tmp_path / "m.engine")
    assert info.plugins == (PLUGINS[paper_model.stem].encode() in content) == with_plugins


def test_distances_and_sampling_grids_stay_fp32(paper_model):
    half = to_half(onnx.load(paper_model), ())
    halves, nodes = tensors_of_type(half, TensorProto.FLOAT16), half.graph.node
    delicate = [node for node in nodes if "/assignment/Conv" in node.name or node.op_type in ("GridSample", "TopK")]
    assert len(delicate) == 6
    assert not halves.intersection(name for node in delicate for name in node.input)
    assert all(node.output[0] in halves for node in nodes if node.op_type == "Conv" and node not in delicate)


def test_a_plugin_gives_what_the_ops_that_it_replaces_give(paper_model, tmp_path, monkeypatch):
    """Its own `enqueue` runs, on the graph's constants, with the kernels in the simulator."""
    trt = needs(RTX)
    monkeypatch.setattr(plugins, "launch", lambda launches, _: launch_on_cpu(launches))
    export_model(paper_model, tmp_path / "m.onnx", precision="fp32", tile=128, plugins=True)
    graph = onnx.load(tmp_path / "m.onnx").graph
    nodes = [node for node in graph.node if node.op_type == PLUGINS[paper_model.stem]]
    assert len(nodes) == 3
    assert not [node for node in graph.node if "/assignment/Conv" in node.name]
    renamed = {node.input[0]: node.output[0] for node in graph.node if node.name.endswith("keep_axis")}
    watched = [renamed.get(name, name) for node in nodes for name in (node.input[0], *node.output)]
    values = HalfSimulator(onnx.load(paper_model), watched).inspect(Harbour(21).pixels[:128, :128].copy())
    values |= {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    for node in nodes:
        (creator,) = (one for one in plugins.register_plugins(trt) if one.name == node.op_type)
        inputs, expected = [values[name] for name in node.input], [values[renamed.get(n, n)] for n in node.output]
        described, results = [trt.PluginTensorDesc() for _ in inputs], [np.zeros_like(one) for one in expected]
        for description, tensor in zip(described, inputs, strict=True):
            description.dims, description.type = trt.Dims(tensor.shape), trt.float32
        addresses, workspace = [[one.ctypes.data for one in each] for each in (inputs, results)], np.empty(2**16)
        creator.create_plugin("", None, None).enqueue(described, [], *addresses, workspace.ctypes.data, 0)
        for result, one in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, one, atol=1e-3 * np.abs(one).max())
    with pytest.raises(HullspotError, match="TensorRT alone"):
        hullspot.Detector(tmp_path / "m.onnx")

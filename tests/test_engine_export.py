"""`export`, and all of running an engine that needs no GPU. tensorrt-rtx does the builds."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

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
from hullspot.export.pairs import without_pairs
from hullspot.export.tensorrt import building
from hullspot.kernels import plugins
from hullspot.kernels.driver import Gpu
from hullspot.runtime.backends import opening
from hullspot.runtime.backends.choice import backend_status
from hullspot.runtime.backends.feeding import run_tiles
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, InputShape
from hullspot.runtime.backends.onnxruntime_cpu import open_session
from hullspot.runtime.backends.tensorrt.candidates import as_maps, leaves_some_out
from hullspot.runtime.backends.tensorrt.engine_file import read_engine, sidecar_of
from hullspot.runtime.backends.tensorrt.library import failure, logger_of, started
from hullspot.runtime.backends.tensorrt.turns import Turns
from hullspot.runtime.decoding import decode_tile
from hullspot.workflows.describing import describe_model
from hullspot.workflows.exporting import export_model
from tests.kernels.simulated import launch_on_cpu
from tests.nvidia import needs
from tests.paper_models import untrained
from tests.support import edited

PLUGINS = {"context": plugins.ASSIGNMENT, "relation": plugins.CORRELATION}
without_a_gpu = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="module")
def trt():
    return needs("tensorrt_rtx")


@pytest.fixture(scope="module")
def pixels():
    return Harbour(21).pixels


@pytest.fixture(scope="module", params=PLUGINS)
def paper_model(request, pixels, tmp_path_factory):
    model = untrained(request.param, [pixels[:128, :128], pixels[256:384, 256:384]])
    return write_untrained(model, 3, tmp_path_factory.mktemp("paper") / f"{request.param}.onnx")


@pytest.fixture(scope="module")
def engine(trt, model, tmp_path_factory):
    """Built by the command, as on a Jetson: without PyTorch or a CPU backend."""
    path = tmp_path_factory.mktemp("engine") / "ships.engine"
    absent = ["torch", "onnxsim", "safetensors", "onnxruntime", "openvino"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from hullspot.cli import main; main()"
    options = ["-o", path, "--tile", "640x360", "--batch", "2"]
    subprocess.run([sys.executable, "-c", program, "export", model, *options], check=True)
    return path


def test_an_engine_is_plain_with_its_metadata_beside_it(engine, model, cache):
    assert engine.read_bytes()[1:4] == b"trt"  # TensorRT's own signature
    fields, text = describe_model(engine)
    assert fields["classes"] == describe_model(model)[0]["classes"]
    assert fields["engine"]["shape"] == {"batch": 2, "width": 640, "height": 384}
    assert "fp16, batch 2, tile 640 x 384" in text
    assert [path.stat().st_size > 0 for path in cache.rglob("*.timing")] == [True]


def test_an_fp16_engine_has_smaller_weights_and_a_damaged_timing_cache_does_no_harm(engine, model, cache, tmp_path):
    next(cache.rglob("*.timing")).write_bytes(b"junk")
    export_model(model, tmp_path / "full.engine", precision="fp32", tile=(640, 384), batch=2)
    weights = sum(len(item.raw_data) for item in without_pairs(onnx.load(model)).graph.initializer)
    assert (tmp_path / "full.engine").stat().st_size - engine.stat().st_size > 0.3 * weights


@pytest.mark.parametrize("with_plugins", [False, True])
def test_the_papers_presets_build(trt, paper_model, with_plugins, tmp_path):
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


def test_a_plugin_gives_what_the_ops_that_it_replaces_give(trt, paper_model, pixels, tmp_path, monkeypatch):
    """Its own `enqueue` runs, on the graph's constants, with the kernels in the simulator."""
    monkeypatch.setattr(plugins, "launch", lambda launches, _: launch_on_cpu(launches))
    export_model(paper_model, tmp_path / "m.onnx", precision="fp32", tile=128, plugins=True)
    graph = onnx.load(tmp_path / "m.onnx").graph
    nodes = [node for node in graph.node if node.op_type == PLUGINS[paper_model.stem]]
    assert len(nodes) == 3
    assert not [node for node in graph.node if "/assignment/Conv" in node.name]
    renamed = {node.input[0]: node.output[0] for node in graph.node if node.name.endswith("keep_axis")}
    watched = [renamed.get(name, name) for node in nodes for name in (node.input[0], *node.output)]
    values = HalfSimulator(onnx.load(paper_model), watched).inspect(pixels[:128, :128].copy())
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


def test_the_candidates_give_the_finds_of_the_whole_maps_or_say_that_they_cannot(model, pixels, tmp_path):
    export_model(model, tmp_path / "m.onnx", tile=640, batch=2)
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = open_session((tmp_path / "m.onnx").read_bytes())
    for scores, code, candidates in zip(*session.run(None, {"pixels": np.stack([pixels, pixels[::-1]])}), strict=True):
        whole, few = (
            decode_tile(*maps, np.array([0.2]), ("ship",), (640, 640))
            for maps in ((scores, code), as_maps(candidates, scores.shape[1:]))
        )
        assert len(whole) > 4
        assert (whole.corners == few.corners).all()
        assert (whole.scores == few.scores).all()
        assert not leaves_some_out(candidates, 0.2)
        assert leaves_some_out(candidates, np.sort(scores.ravel())[-candidates.shape[1] - 1])


@pytest.mark.parametrize("backend", [name for name in ("openvino", "onnxruntime") if backend_status(name)[0]])
def test_a_fixed_shape_finds_the_same_ships_in_padded_batches(model, pixels, backend, tmp_path):
    export_model(model, tmp_path / "m.onnx", tile="704x416", batch=3, precision="fp32")
    fixed, free = (hullspot.Detector(path, backend=backend)(pixels) for path in (tmp_path / "m.onnx", model))
    gaps = np.linalg.norm(fixed.corners.mean(1)[:, None] - free.corners.mean(1), axis=2)
    # A find near the threshold comes and goes with rounding.
    assert min(len(fixed), len(free)) > 4
    assert max(gaps.min(1)[:5].max(), gaps.min(0)[:5].max()) < 6


@pytest.mark.parametrize(
    ("size", "snug"),
    [((1080, 1000), None), ((720, 1280), (1280, 736)), ((340, 500), (512, 352)), ((32, 64), (128, 128))],
)
def test_a_tile_with_much_padding_has_a_closer_fit(size, snug):
    assert InputShape(2, 1280, 1280).snug_for(np.empty((*size, 3))) == (snug and InputShape(2, *snug))


def test_a_batch_is_begun_before_the_one_before_it_is_awaited():
    events = []

    class Recorder(FixedShapeBackend):
        shape = InputShape(2, 128, 128)

        def start(self, tiles, floor):
            events.append(f"start {tiles}")
            return lambda: events.append(f"wait {tiles}") or [(tile, -tile) for tile in tiles]

    assert list(run_tiles(Recorder(), zip("abc", (1, 2, 3), strict=True))) == [("a", 1, -1), ("b", 2, -2), ("c", 3, -3)]
    assert events == ["start (1, 2)", "start (3,)", "wait (1, 2)", "wait (3,)"]


class HeldLane:
    """Gives its tiles back, once `done` is set."""

    def __init__(self):
        self.awaited, self.done = threading.Event(), threading.Event()

    def start(self, tiles):
        self.tiles = tiles

    def finish(self, count, floor):
        self.awaited.set()
        assert self.done.wait(20)
        return self.tiles


def test_one_thread_fills_a_lane_while_another_waits_and_none_loses_its_results():
    lanes = [HeldLane(), HeldLane()]
    turns = Turns(lanes)
    with ThreadPoolExecutor(1) as other:
        first = other.submit(turns.start(["a"], 0))
        assert lanes[0].awaited.wait(20)
        waits = [turns.start(["b"], 0)]
        for lane in lanes:
            lane.done.set()
        waits += [turns.start([name], 0) for name in "cde"]
        assert [first.result(), *(wait() for wait in waits)] == [[name] for name in "abcde"]


def test_a_model_that_was_never_checked_needs_images_for_fp16(model, harbours, tmp_path):
    graph = onnx.load(model)
    onnx.helper.set_model_props(graph, {one.key: one.value for one in graph.metadata_props if "fp16" not in one.key})
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(HullspotError, match="--images"):
        export_model(tmp_path / "m.onnx", tmp_path / "half.onnx")
    image = next((harbours / "unseen").iterdir())
    assert 0 < export_model(tmp_path / "m.onnx", tmp_path / "half.onnx", images=image).half.score_drift < 0.005


@pytest.mark.parametrize(
    ("output", "options", "words"),
    [
        ("a.onnx", {"precision": "int8"}, "fp16 or fp32"),
        ("a.onnx", {"tile": "big"}, "WIDTHxHEIGHT"),
        ("a.onnx", {"tile": "1280x64"}, "from 128 to 4096"),
        ("a.onnx", {"batch": 0}, "between 1 and 64"),
        ("a.txt", {}, ".engine or .onnx"),
        ("ships.onnx", {}, "an input"),
        ("other.onnx", {}, "a taught model"),
    ],
)
def test_bad_requests_are_refused_and_nothing_is_written(model, tmp_path, output, options, words):
    for name in ("ships.onnx", "other.onnx", "other.safetensors"):
        shutil.copy(model, tmp_path / name)
    with pytest.raises(HullspotError, match=words):
        export_model(tmp_path / "ships.onnx", tmp_path / output, **options)
    assert [path.read_bytes() == model.read_bytes() for path in tmp_path.iterdir()] == [True] * 3


def test_what_is_already_exported_is_refused(engine, model, tmp_path):
    export_model(model, tmp_path / "fixed.onnx")
    for source in (engine, tmp_path / "fixed.onnx"):
        with pytest.raises(HullspotError, match="already exported"):
            export_model(source, tmp_path / "again.onnx")


def test_without_tensorrt_the_message_says_how_to_install_it(model, tmp_path, monkeypatch):
    for name in ("tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(HullspotError, match=r"pip install '\.\[gpu\]'"):
        export_model(model, tmp_path / "m.engine")


def test_a_failed_build_gives_tensorrts_reason_and_the_next_step(trt, model):
    graph = without_pairs(onnx.load(model))
    next(node for node in graph.graph.node if node.op_type == "Transpose").input[0] = (
        "pixels"  # TensorRT cannot transpose uint8.
    )
    with pytest.raises(HullspotError, match=r"(?is)TensorRT cannot.*uint8.*Try --precision"):
        building.build_engine(graph.SerializeToString(), building.Toolchain.find())


@pytest.mark.parametrize(("ending", "words"), [("abort()", "status -6"), ("kill(os.getpid(), 9)", "want of memory")])
def test_a_builder_that_dies_gives_a_message(trt, model, tmp_path, monkeypatch, ending, words):
    (tmp_path / "sitecustomize.py").write_text(f"import os; os.{ending}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(HullspotError, match=words):
        export_model(model, tmp_path / "m.engine")
    assert not list(tmp_path.glob("*engine*"))


def test_too_little_gpu_memory_is_named():
    said = ["[defaultAllocator.cpp::allocate::31] Error Code 1: Cuda Runtime (out of memory)"]
    assert "smaller --tile" in str(failure("TensorRT cannot build the engine", said, "Try again."))


def test_a_tensorrt_whose_constructor_refuses_gives_its_reason_and_the_next_step(trt):
    logger = logger_of(trt)
    assert isinstance(started(trt.Runtime, logger), trt.Runtime)
    logger.log(trt.ILogger.Severity.INTERNAL_ERROR, "CUDA initialization failure with error: 35")
    with pytest.raises(HullspotError, match=r"error: 35.*\n.*driver"):
        started(trt.ICudaEngine, logger)  # It has no constructor, which is a TypeError too.


def test_an_engine_from_another_tensorrt_or_gpu_says_how_to_rebuild(engine):
    orin, hopper = Gpu("Orin", 87, 8), Gpu("H100", 90, 132)
    info = replace(read_engine(engine)[2], library="tensorrt", version="10.3.0", gpu=orin)
    for gpu in (orin, replace(orin, multiprocessors=16)):
        info.check_fits(engine, "tensorrt", "10.3.0", gpu)
    for version, gpu, words in (
        ("11.4.0", orin, "10.3.0.*11.4.0"),
        ("10.3.0", hopper, "Orin.*H100"),
        ("10.3.0", replace(orin, multiprocessors=4), "8 multiprocessors.*has 4"),
    ):
        with pytest.raises(HullspotError, match=f"{words}.*\n.*hullspot export ships.onnx.*--tile 640x384 --batch 2"):
            info.check_fits(engine, "tensorrt", version, gpu)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        (lambda path: sidecar_of(path).unlink(), "copy both files"),
        (lambda path: sidecar_of(path).write_text("[1"), "json is damaged"),
        (lambda path: edited(*[sidecar_of(path)] * 2, lambda d: d["engine"].update(library="os")), "json is damaged"),
        (lambda path: edited(*[sidecar_of(path)] * 2, lambda d: d["model"].pop("classes")), "is damaged"),
    ],
)
def test_a_damaged_engine_never_reaches_tensorrt(engine, tmp_path, damage, words):
    shutil.copytree(engine.parent, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / engine.name)
    with pytest.raises(HullspotError, match=words):
        hullspot.Detector(tmp_path / engine.name)


def test_a_named_backend_is_never_swapped(engine, model):
    with pytest.raises(HullspotError, match=r"openvino cannot run\. Give it ships\.onnx"):
        hullspot.Detector(engine, backend="openvino")
    with pytest.raises(HullspotError, match="hullspot export"):
        hullspot.Detector(model, backend="tensorrt")


@without_a_gpu
def test_without_a_gpu_an_engine_gets_a_message_and_no_cpu_backend_is_loaded(engine, harbours):
    command = [sys.executable, "-X", "importtime", "-m", "hullspot", "detect", engine, harbours / "unseen"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no NVIDIA GPU" in result.stderr
    assert "Traceback" not in result.stderr
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"numpy", "onnxruntime", "openvino", "torch"} == {"numpy"}


def test_an_unused_gpu_is_noted_with_the_command_that_uses_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(opening, "_SIGNS_OF_A_GPU", [tmp_path / "nvidiactl"])
    opening.note_unused_gpu(Path("my ships.onnx"), "auto")
    (tmp_path / "nvidiactl").touch()
    opening.note_unused_gpu(Path("my ships.onnx"), "openvino")
    opening.note_unused_gpu(Path("ships.engine"), "auto")
    assert not capsys.readouterr().err
    opening.note_unused_gpu(Path("my ships.onnx"), "auto")
    assert "hullspot export 'my ships.onnx' -o 'my ships.engine'" in capsys.readouterr().err

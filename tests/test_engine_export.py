"""`export`, and the checks before an engine is loaded. tensorrt-rtx does the builds."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

import hullspot
from hullspot.core.errors import HullspotError
from hullspot.core.files import cache_folder
from hullspot.export.pairs import without_pairs
from hullspot.export.tensorrt import building
from hullspot.kernels.driver import Gpu
from hullspot.runtime.backends import opening
from hullspot.runtime.backends.tensorrt.engine_file import read_engine, sidecar_of
from hullspot.runtime.backends.tensorrt.library import RTX, failure, logger_of, started
from hullspot.workflows.describing import describe_model
from hullspot.workflows.exporting import export_model
from tests.nvidia import needs
from tests.support import edited

without_a_gpu = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")


@pytest.fixture(scope="module")
def engine(model, tmp_path_factory):
    """Built by the command, as on a Jetson: without PyTorch or a CPU backend."""
    needs(RTX)
    path = tmp_path_factory.mktemp("engine") / "ships.engine"
    absent = ["torch", "onnxsim", "safetensors", "onnxruntime", "openvino"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from hullspot.cli import main; main()"
    options = ["-o", path, "--tile", "640x360", "--batch", "2"]
    subprocess.run([sys.executable, "-c", program, "export", model, *options], check=True)
    return path


def test_an_engine_is_plain_with_its_metadata_beside_it(engine, model):
    assert engine.read_bytes()[1:4] == b"trt"  # TensorRT's own signature
    fields, text = describe_model(engine)
    assert fields["classes"] == describe_model(model)[0]["classes"]
    assert fields["engine"]["shape"] == {"batch": 2, "width": 640, "height": 384}
    assert "fp16, batch 2, tile 640 x 384" in text
    assert [path.stat().st_size > 0 for path in cache_folder().rglob("*.timing")] == [True]


def test_an_fp16_engine_has_smaller_weights_and_a_damaged_timing_cache_does_no_harm(engine, model, tmp_path):
    next(cache_folder().rglob("*.timing")).write_bytes(b"junk")
    export_model(model, tmp_path / "full.engine", precision="fp32", tile=(640, 384), batch=2)
    weights = sum(len(item.raw_data) for item in without_pairs(onnx.load(model)).graph.initializer)
    # Half at most: the builder pads thin layers, and the two engines differ in their kernels too.
    assert (tmp_path / "full.engine").stat().st_size - engine.stat().st_size > 0.2 * weights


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
        ("a.onnx", {"precision": "fp32", "images": "imagery"}, "checks FP16"),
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


def test_a_failed_build_gives_tensorrts_reason_and_the_next_step(model):
    needs(RTX)
    graph = without_pairs(onnx.load(model))
    transpose = next(node for node in graph.graph.node if node.op_type == "Transpose")
    transpose.input[0] = "pixels"  # TensorRT cannot transpose uint8.
    with pytest.raises(HullspotError, match=r"(?is)TensorRT cannot.*uint8.*Try --precision"):
        building.build_engine(graph.SerializeToString(), building.Toolchain.find())


@pytest.mark.parametrize(("ending", "words"), [("abort()", "status -6"), ("kill(os.getpid(), 9)", "want of memory")])
def test_a_builder_that_dies_gives_a_message(model, tmp_path, monkeypatch, ending, words):
    needs(RTX)
    (tmp_path / "sitecustomize.py").write_text(f"import os; os.{ending}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(HullspotError, match=words):
        export_model(model, tmp_path / "m.engine")
    assert not list(tmp_path.glob("*engine*"))


def test_too_little_gpu_memory_is_named():
    said = ["[defaultAllocator.cpp::allocate::31] Error Code 1: Cuda Runtime (out of memory)"]
    assert "smaller --tile" in str(failure("TensorRT cannot build the engine", said, "Try again."))


def test_a_tensorrt_whose_constructor_refuses_gives_its_reason_and_the_next_step():
    trt = needs(RTX)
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

"""`hullspot bench`, and what makes `detect` start and run fast."""

import json
import subprocess
import sys

import numpy as np
import pytest

import hullspot
from benches.clips import write_clip
from hullspot.bench import run
from hullspot.demo.harbour import Harbour
from tests.support import assert_refused, cli


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(run, "_WARM_UP", (1, 0))
    monkeypatch.setattr(run, "_TIMED", (3, 60))


def test_bench_names_the_stages_the_machine_and_the_papers(model):
    fields = json.loads(cli("bench", model, "--json", "--scale", 0.25).stdout)
    assert list(fields["stages_ms"]) == ["reading", "network", "tiles and boxes", "whole"]
    assert list(fields["stages_ms"]["whole"]) == ["p50", "p95", "p99"]
    assert "cores" in fields["hardware"]
    assert "RTX 3090" in fields["published"]


def test_bench_takes_a_folder_a_video_and_a_fixed_shape(model, harbours, tmp_path, briefly):
    detector = hullspot.Detector(model)
    assert run.bench(detector, str(harbours / "unseen")).finds > 5
    clip = write_clip(tmp_path / "clip.mp4", [Harbour(20).pixels] * 4)
    assert "4 decoded frames" in str(run.bench(detector, str(clip)))
    hullspot.export_model(model, tmp_path / "fixed.onnx", precision="fp32", tile=640)
    assert run.bench(hullspot.Detector(tmp_path / "fixed.onnx"), None).finds > 5


def test_bench_refuses_a_source_that_is_not_there(model, tmp_path):
    assert_refused(cli("bench", model, tmp_path / "gone.jpg"), "gone.jpg")


def test_a_cached_graph_gives_the_same_and_a_damaged_one_is_compiled_again(model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    pixels = Harbour(20).pixels
    scores = [hullspot.Detector(model, backend="openvino")(pixels).scores]
    with monkeypatch.context() as patch:
        patch.delattr("hullspot.runtime.backends.openvino_cpu._keep_sums_apart")  # which compiling needs
        scores.append(hullspot.Detector(model, backend="openvino")(pixels).scores)
    (kept,) = tmp_path.rglob("*.compiled")
    kept.write_bytes(kept.read_bytes()[:-999])
    scores.append(hullspot.Detector(model, backend="openvino")(pixels).scores)
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))  # no folder, so nothing can be kept
    scores.append(hullspot.Detector(model, backend="openvino")(pixels).scores)
    assert len(scores[0])
    assert np.ptp(scores, axis=0).max() == 0


def test_images_searched_side_by_side_give_what_each_gives_alone(model, harbours):
    detector, images = (
        hullspot.Detector(model, backend="onnxruntime"),
        sorted(map(str, (harbours / "unseen").iterdir())),
    )
    alone, events = [len(detector(image)) for image in images], []
    for frame, found in detector.stills([*images, "gone.jpg", *images * 3], lambda _: events.append("error")):
        events.append((frame.source, len(found)))
    expected = list(zip(images, alone, strict=True))
    assert events == [*expected, "error", *expected * 3]


def test_detecting_leaves_the_onnx_package_unloaded_and_usable(model):
    program = (
        "import sys, pathlib; from hullspot.runtime.model_file import read_model; "
        "file = read_model(pathlib.Path(sys.argv[1])); assert 'onnx' not in sys.modules; "
        "import onnx; onnx.checker.check_model(file.model); assert isinstance(file.model, onnx.ModelProto)"
    )
    assert subprocess.run([sys.executable, "-c", program, model], check=False).returncode == 0

"""`teach --precise` and `--unlabelled`, and the scores of an object's other classes."""

import json

import numpy as np
import onnx
import pytest
import torch

import hullspot
from hullspot.bench import run
from hullspot.core.geometry import bounds, fill
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.demo.harbour import Harbour
from hullspot.export.half.simulate import HalfSimulator
from hullspot.export.verifier import verifier_engine_graph
from hullspot.labels.reading import read_labels
from hullspot.labels.shots.backgrounds import list_unlabelled
from hullspot.runtime.backends.choice import BACKENDS, open_backend
from hullspot.runtime.backends.tensorrt.engine_file import verifier_of
from hullspot.runtime.close_ups import close_ups
from hullspot.runtime.model_file import read_model
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.sources.frame import ArrayRaster
from hullspot.train.data.objects import Objects
from hullspot.train.data.scenes import Scene
from hullspot.train.teacher import Teacher
from hullspot.train.teaching import tuning
from hullspot.train.teaching.judge import Judge
from hullspot.train.teaching.lesson import Lesson
from hullspot.train.teaching.verifier import fit_verifier
from tests.nvidia import needs
from tests.support import assert_refused, cli, rectangle


@pytest.fixture(scope="module")
def lessons():
    return []


@pytest.fixture(scope="module")
def precise(published_weights, harbours, lessons, tmp_path_factory):
    tune = tuning.tune
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "_MINING_AT", (0,))
        patch.setattr(tuning, "tune", lambda *arguments: lessons.append(tune(*arguments)) or lessons[0])
        output, more = tmp_path_factory.mktemp("precise") / "m.onnx", sorted((harbours / "unseen").iterdir())[:2]
        return hullspot.teach(harbours / "shots.json", output, precise=True, unlabelled=more, steps=2).model


def test_unlabelled_images_give_examples(precise, lessons):
    found = [len(scene.examples) for scene in lessons[0].scenes if not scene.objects.drawn.any()]
    assert len(found) == 2
    assert 6 <= sum(found) <= len(Harbour(20).ships) + len(Harbour(21).ships) + 2


def test_the_shots_images_and_labels_are_no_part_of_the_unlabelled(harbours):
    shots = read_labels(harbours / "shots.json")
    taken = [*shots.images, read_labels(harbours / "unseen.json").images[0]]
    listed = list_unlabelled([harbours / "shots", harbours / "unseen.json"], None, taken, None)
    assert [(image.path.parent.name, image.labels) for image in listed] == [("unseen", ())] * 5
    with pytest.raises(hullspot.HullspotError, match="already"):
        list_unlabelled([harbours / "shots"], None, taken, None)


def test_the_second_graph_tells_one_class_from_another(published_weights):
    """The hulls of every other harbour are grey."""

    def scene(seed):
        harbour = Harbour(seed)
        pixels = np.dstack([harbour.pixels[..., 1]] * 3) if seed % 2 else harbour.pixels
        return Scene(
            pixels, Objects.concatenate([Objects.single(seed % 2, bounds(one), one) for one in harbour.ships[:4]])
        )

    lesson, rng = Lesson(INFO, [scene(10), scene(11)], [], [], []), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hullspot.train.teaching.judge._SHOT_VIEWS", 32)
        patch.setattr("hullspot.train.teaching.judge._PLAIN_VIEWS", 8)
        patch.setattr("hullspot.train.teaching.verifier.false_alarms", lambda *_: [])
        verifier = fit_verifier(None, lesson, Judge(Teacher(torch.device("cpu")), lesson, rng), rng)
    views = np.concatenate([close_ups(one.pixels, one.objects.corners) for one in (scene(20), scene(21))])
    assert (verifier(torch.tensor(views))[1].argmax(1).numpy() == np.repeat([0, 1], 4)).sum() >= 7


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_second_graph_tells_ships_from_water_and_land(precise, backend):
    harbour = Harbour(30)
    elsewhere = np.array([rectangle(x, y, 90, 16, 30) for x, y in ((20, 20), (620, 20), (20, 620), (620, 620))])
    views = close_ups(harbour.pixels, np.concatenate([harbour.ships[:4], elsewhere]))
    presence, _ = open_backend(backend, read_model(precise).verifier).run(views)
    assert np.median(presence[:4]) > 0.7 > 0.3 > np.median(presence[4:])
    assert len(hullspot.Detector(precise, backend=backend)(harbour.pixels)) >= len(harbour.ships) // 2


def test_fp16_changes_the_second_graph_little(precise):
    graph, harbour = read_model(precise).verifier, Harbour(30)
    views = close_ups(harbour.pixels, harbour.ships[:8] + 6)
    half = verifier_engine_graph(onnx.load_model_from_string(graph), half=True)
    assert any(item.data_type == onnx.TensorProto.FLOAT16 for item in half.graph.initializer)
    half.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    rounded = HalfSimulator(half, ["presence"]).inspect(views[0])["presence"]
    assert rounded == pytest.approx(open_backend("onnxruntime", graph).run(views[:1])[0], abs=0.05)


def test_a_model_without_its_second_graph_is_refused(precise, harbours, tmp_path):
    model = onnx.load(precise)
    model.graph.initializer.pop()
    onnx.save(model, tmp_path / "m.onnx")
    assert_refused(cli("detect", tmp_path / "m.onnx", harbours / "unseen"), "second graph is missing")


def test_an_exported_graph_keeps_the_second(precise, tmp_path):
    hullspot.export_model(precise, tmp_path / "m.onnx", precision="fp32", tile=640)
    assert read_model(tmp_path / "m.onnx").verifier == read_model(precise).verifier


def test_an_engine_needs_its_second_engine_whole(precise, tmp_path):
    needs("tensorrt_rtx")
    exported = hullspot.export_model(precise, engine := tmp_path / "m.engine", tile=128)
    assert verifier_of(engine) in exported.files
    assert verifier_of(engine).read_bytes()[1:4] == b"trt"
    verifier_of(engine).write_bytes(b"junk")
    with pytest.raises(hullspot.HullspotError, match=r"m\.engine\.verifier is damaged"):
        hullspot.Detector(engine)
    verifier_of(engine).unlink()
    with pytest.raises(hullspot.HullspotError, match=r"m\.engine\.verifier is missing"):
        hullspot.Detector(engine)


def test_bench_times_both_graphs(precise, monkeypatch):
    monkeypatch.setattr(run, "_WARM_UP", (1, 0))
    monkeypatch.setattr(run, "_TIMED", (2, 60))
    stages = json.loads(json.dumps(run.bench(hullspot.Detector(precise), None).as_dict()))["stages_ms"]
    assert list(stages) == ["reading", "network", "second graph", "tiles and boxes", "whole"]
    assert sum(stages[name]["p50"] for name in list(stages)[:-1]) == pytest.approx(stages["whole"]["p50"], abs=0.01)


@pytest.mark.parametrize("option", [{"precise": True}, {"unlabelled": "unseen"}])
def test_quick_excludes_what_needs_the_teacher(harbours, tmp_path, monkeypatch, option):
    monkeypatch.chdir(harbours)
    with pytest.raises(hullspot.HullspotError, match="--quick"):
        hullspot.teach("shots.json", tmp_path / "m.onnx", quick=True, **option)


@pytest.mark.parametrize("degrees", [0, 30, 100])
@pytest.mark.parametrize("length", [60, 400])
def test_a_close_up_lies_along_its_box_and_is_centred_on_it(degrees, length):
    pixels, box = np.zeros((500, 500, 3), np.uint8), rectangle(250, 240, length, length / 5, degrees)
    fill(pixels, box, 255, 255, 255)
    rows, columns = np.nonzero(close_ups(pixels, box[None])[0, ..., 0] > 127)
    assert (columns.mean(), rows.mean()) == pytest.approx((69.5, 34.5), abs=1.5)
    assert np.ptp(columns) / 140 == pytest.approx(length / (1.15 * length + 8), abs=0.03)


class TwoObjects:
    """A likely tug that may be a barge, and a doubtful barge."""

    def run(self, batch):
        scores, code = np.zeros((1, 2, 8, 8), np.float32), np.zeros((1, 9, 8, 8), np.float32)
        for cell, each in ((1, (0.8, 0.6)), (6, (0.01, 0.4))):
            scores[0, :, cell, cell], code[0, :, cell, cell] = each, (8 * cell, 8 * cell, 2, 2, 2, 0, 0, 1, 0)
        return scores, code


class Opinions:
    """The bright object is a barge, and anything else is nothing."""

    def run(self, views):
        return (views.max((1, 2, 3)) > 0)[:, None] * 1.0, np.tile([0.01, 0.99], (len(views), 1))


INFO = ModelInfo(tuple(ClassInfo(name, 0.3, False, (8, 8)) for name in ("tug", "barge")), 1.0)
SEA = ArrayRaster(np.pad(np.full((16, 16), 200, np.uint8), (0, 48)))


def test_the_second_graph_removes_a_find_and_corrects_a_class():
    assert Pipeline(TwoObjects(), INFO, DetectSettings())(SEA).names == ["tug", "barge"]
    found = Pipeline(TwoObjects(), INFO, DetectSettings(), verifier=Opinions())(SEA)
    assert (found.names, found.corners.mean(1).round().tolist()) == (["barge"], [[8, 8]])


def test_an_object_has_other_classes_only_under_their_thresholds():
    def found(min_score, share=1.0):
        finds = Pipeline(TwoObjects(), INFO, DetectSettings(min_score))(SEA, share)
        return list(zip(finds.names, finds.scores.astype(float).round(3).tolist(), strict=True))

    once = [("tug", 0.8), ("barge", 0.4)]
    assert found(None) == found(0.1) == found(0.005, share=0.5) == once
    assert found(0.005) == [*once, ("barge", 0.285), ("tug", 0.01)]

"""The papers' presets through `train`, `teach`, `detect` and `eval`."""

import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import cycle

import pytest
import torch

import hullspot
from hullspot.labels.labels import Labels
from hullspot.labels.reading import read_labels
from hullspot.train import base
from hullspot.train.base import TrainSettings, train_base
from hullspot.train.checkpoint import Checkpoint, read_tensors
from hullspot.train.model.design import Design
from hullspot.train.papers import recipes
from hullspot.train.papers.losses import Truth
from hullspot.train.teaching.syllabus import plan
from hullspot.train.teaching.teach import TeachSettings, teach_model
from tests.diverging import diverging_at
from tests.support import edited


def short(arch, steps, **settings):
    return TrainSettings(Design(arch, 0.125, recipe="short"), steps, **settings)


@pytest.fixture(scope="module", autouse=True)
def _small_episodes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipes, "_SHORT", replace(recipes._SHORT, crop_px=96, batch=12, chip_px=32))
        yield


@pytest.fixture(scope="module")
def labels(harbours):
    return read_labels(harbours / "unseen.json")


@pytest.fixture(scope="module", params=["context", "relation"])
def trained(request, labels, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param) / "base.safetensors"
    return path, train_base([labels], labels, path, short(request.param, 160))


def test_a_preset_learns_and_is_taught_and_scored_like_any_other(trained, harbours, tmp_path):
    path, score = trained
    assert score.ap50 > 0.15
    taught = hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", base=path, quick=True, steps=15)
    assert taught.info.arch == path.parent.name.rstrip("0")
    assert hullspot.evaluate(taught.model, harbours / "unseen.json").ap50 > 0.1

    def rename(document):
        document["categories"][0]["name"] = "barge"

    barges = edited(harbours / "shots.json", tmp_path / "barges.json", rename)
    more = hullspot.teach(barges, tmp_path / "more.onnx", harbours, base=taught.checkpoint, steps=3)
    assert more.info.names == (*taught.info.names, "barge")
    before, after = (Checkpoint.load(each.checkpoint).model.state_dict() for each in (taught, more))
    for name, values in before.items():
        assert torch.equal(values, after[name][:1] if name.startswith(("kernels", "maps")) else after[name])


def test_the_relation_paper_s_tuning_leaves_the_backbone_alone(labels, harbours, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "_RELATION", replace(recipes._RELATION, crop_px=64, batch=2, chip_px=32))
    train_base([labels], labels, path := tmp_path / "base.safetensors", TrainSettings(Design("relation", 0.125), 2))

    start, before = Checkpoint.load(path), Checkpoint.load(path).model.state_dict()
    syllabus = plan(start, path, read_labels(harbours / "shots.json"), [])
    taught = teach_model(start, syllabus, TeachSettings(steps=2)).checkpoint
    changed = {
        name.split(".")[0] for name, values in taught.model.state_dict().items() if not values.equal(before[name])
    }
    assert changed == {"neck", "heads", "kernels", "maps"}


def test_a_run_that_diverges_keeps_its_last_good_state_for_its_own_preset(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_SAVE_EVERY", 2)
    monkeypatch.setattr(base, "_validate", lambda *_: None)
    train_base([labels], labels, tmp_path / "whole.safetensors", short("context", 5))
    cut = tmp_path / "cut.safetensors"
    with diverging_at(3):
        train_base([labels], labels, cut, short("context", 5))
    with pytest.raises(hullspot.HullspotError, match="'context' preset, which differs in: arch"):
        train_base([labels], labels, cut, short("relation", 5), resume=True)
    shutil.copytree(tmp_path / "cut.run", tmp_path / "reseeded.run")
    train_base([labels], labels, tmp_path / "reseeded.safetensors", short("context", 5, seed=1), resume=True)
    train_base([labels], labels, cut, short("context", 5), resume=True)
    torch.testing.assert_close(read_tensors(cut)[0], read_tensors(tmp_path / "whole.safetensors")[0])


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command, env = [sys.executable, *launcher, *map(str, arguments)], os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, capture_output=True, text=True, env=env, check=False, timeout=240)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_see_other_crops_and_end_with_the_same_weights(harbours, tmp_path):
    script = tmp_path / "spy.py"
    script.write_text(f"""
import json, os
from hullspot.cli import main
from hullspot.train.optimising import Stepper
step = Stepper.step
def spy(self, loss, number):
    step(self, loss, number)
    with open({str(tmp_path)!r} + "/rank" + os.environ["RANK"], "w") as file:
        json.dump([loss.item(), [weights.sum().item() for weights in self._parameters]], file)
Stepper.step = spy
main()
""")
    options = "--arch", "relation", "--width", 0.125, "--recipe", "short", "--steps", 3
    result = torchrun(script, "train", harbours / "unseen.json", *options, "-o", tmp_path / "base.safetensors")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("AP50:95") == 1
    (loss, weights), (other_loss, other_weights) = (json.loads((tmp_path / f"rank{n}").read_text()) for n in (0, 1))
    assert loss != other_loss
    assert weights == other_weights
    assert Checkpoint.load(tmp_path / "base.safetensors").info.arch == "relation"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"supports": 500}, "takes 500 supports of each class, and 'container ship' has only"),
        ({"ways": 2}, "labels have 1"),
    ],
)
def test_too_few_shots_or_classes_for_an_episode_are_named(labels, tmp_path, settings, words):
    with pytest.raises(hullspot.HullspotError, match=words):
        train_base([labels], labels, tmp_path / "base.safetensors", short("relation", 1, **settings))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arch", ["context", "relation"])
def test_episodes_take_some_of_many_classes(labels, arch, tmp_path, monkeypatch):
    names, seen = cycle(f"type {number}" for number in range(17)), []
    images = [replace(one, labels=tuple(replace(box, name=next(names)) for box in one.labels)) for one in labels.images]
    many = Labels(labels.path, tuple(images), tuple(f"type {number}" for number in range(17)))
    truth_of = Truth.of

    def spy(batch, class_ids):
        truth = truth_of(batch, class_ids)
        wanted = torch.isin(batch.class_ids, class_ids)
        assert torch.equal(class_ids[truth.branches], batch.class_ids[wanted])
        assert torch.equal(truth.code, batch.code[wanted])
        assert wanted.any()
        seen.append(tuple(class_ids.tolist()))
        return truth

    monkeypatch.setattr(Truth, "of", spy)
    monkeypatch.setattr(base, "_validate", lambda *_: None)
    train_base([many], many, tmp_path / "base.safetensors", short(arch, 3, ways=4, supports=1))
    assert [len(set(ways)) for ways in set(seen)] == [4] * 3

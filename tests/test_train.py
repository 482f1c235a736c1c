"""Base training of `edge`."""

import pytest
import torch

import hullspot
from hullspot.labels.reading import read_labels
from hullspot.train import base, edge_learner, optimising
from hullspot.train.base import TrainSettings, train_base
from hullspot.train.checkpoint import Checkpoint
from tests.diverging import diverging_at
from tests.support import cli


def test_train_learns_validates_and_gives_a_base_to_teach_from(published_weights, harbours, tmp_path):
    output = tmp_path / "base.safetensors"
    result = cli("train", harbours / "unseen.json", "--steps", 60, "--width", 0.5, "--terms", "Ours.", "-o", output)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.splitlines()[1].split()[-3]) > 0.3
    assert list(tmp_path.iterdir()) == [output]
    taught = hullspot.teach(harbours / "shots.json", tmp_path / "m.onnx", base=output, quick=True)
    assert (taught.info.width, taught.info.terms[:5]) == (0.5, "Ours.")


@pytest.mark.parametrize(("name", "value"), [("steps", 0), ("seed", -1), ("seed", 2**64)])
def test_steps_or_a_seed_out_of_range_are_named(name, value):
    with pytest.raises(hullspot.HullspotError, match=f"the {name} must be .* not {value}"):
        TrainSettings(**{name: value})


def test_a_resumed_run_ends_as_an_unbroken_one(published_weights, harbours, tmp_path, monkeypatch):
    labels, settings = read_labels(harbours / "shots.json"), TrainSettings(steps=5)
    monkeypatch.setattr(base, "_SAVE_EVERY", 2)
    train_base([labels], labels, tmp_path / "whole.safetensors", settings)
    with diverging_at(3):
        train_base([labels], labels, tmp_path / "cut.safetensors", settings)
    for other, resume in ((settings, False), (TrainSettings(steps=9), True)):
        with pytest.raises(hullspot.HullspotError, match="unfinished run"):
            train_base([labels], labels, tmp_path / "cut.safetensors", other, resume)
    train_base([labels], labels, tmp_path / "cut.safetensors", settings, resume=True)
    whole, cut = (Checkpoint.load(tmp_path / f"{name}.safetensors").model.state_dict() for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, atol=1e-3, rtol=1e-3)


def test_training_steps_run_in_mixed_precision(published_weights, harbours, tmp_path, monkeypatch):
    labels, seen = read_labels(harbours / "shots.json"), set()
    monkeypatch.setattr(optimising, "mixed_precision_type", lambda device: torch.bfloat16)
    monkeypatch.setattr(edge_learner, "BATCH", 2)

    def note_type(module, _, output):
        if isinstance(module, torch.nn.Conv2d) and module.training and module.groups == 1:
            seen.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note_type):
        train_base([labels], labels, tmp_path / "base.safetensors", TrainSettings(steps=2))
    assert seen == {torch.bfloat16}
    assert Checkpoint.load(tmp_path / "base.safetensors").model.vectors.dtype == torch.float32

"""Designs and checkpoints that cannot be built or loaded."""

import json

import pytest

import hullspot
from hullspot.train.checkpoint import Checkpoint, read_tensors, tensor_bytes
from hullspot.train.model.design import Design


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"arch": "context", "without": ("patch",)}, "no part 'patch'.*fe, gfpe, gcu, ffm"),
        ({"arch": "relation", "window": 4}, "1, 3, 5 or 7"),
        ({"recipe": "short"}, "only the papers' presets"),
        ({"arch": "yolo"}, "edge, context, relation"),
    ],
)
def test_a_design_that_cannot_be_built_is_refused(design, words):
    with pytest.raises(hullspot.HullspotError, match=words):
        Design(**design)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"arch": "context"}, "do not fit its preset, 'context'"),
        ({"arch": "x"}, "no preset 'x'"),
        ({"format_version": 9}, "version 9"),
    ],
)
def test_a_checkpoint_of_another_preset_or_format_is_refused(taught, tmp_path, change, words):
    tensors, metadata = read_tensors(taught.checkpoint)
    metadata["hullspot"] = json.dumps(json.loads(metadata["hullspot"]) | change)
    (path := tmp_path / "other.safetensors").write_bytes(tensor_bytes(tensors, metadata))
    with pytest.raises(hullspot.HullspotError, match=words):
        Checkpoint.load(path)

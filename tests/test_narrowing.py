"""Pruning the backbone, as the starter's recipe does."""

import pytest
import torch

from hullspot.demo.harbour import Harbour
from hullspot.labels.reading import read_labels
from hullspot.train.base import load_scenes
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.model.design import Design
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.model.layers import ConvUnit
from hullspot.train.optimising import settle_norms
from hullspot.train.starter.narrowing import narrowed, pruned

PIXELS = torch.stack([torch.from_numpy(Harbour(seed).pixels[:320, :320].copy()) for seed in range(4)])


@pytest.fixture
def wide():
    """Each layer that can be pruned holds a quarter as many channels as it seems to: the rest are scaled copies."""
    torch.manual_seed(0)
    model = EdgeDetector(Design(), 1)
    units = [(name, unit) for name, unit in model.backbone.named_modules() if isinstance(unit, ConvUnit)]
    for unit in [unit for name, unit in units if name.endswith(("stem", "pw_exp", "dw_mid"))]:
        unit.conv.weight.data = unit.conv.weight.data[: unit.conv.out_channels // 4].repeat(4, 1, 1, 1)
        unit.norm.weight.data.uniform_(0.5, 2)
    settle_norms(model, [PIXELS])
    return model.eval()


def test_pruning_loses_nothing_where_channels_repeat(wide):
    for unit in wide.modules():
        if isinstance(unit, ConvUnit):
            unit.norm.running_mean.zero_()
            unit.norm.running_var.fill_(0.3)
    narrow = pruned(wide, [PIXELS[:3]])
    assert narrow.backbone.stem.conv.out_channels == 16
    for said, wanted in zip(narrow.levels(PIXELS[3:]), wide.levels(PIXELS[3:]), strict=True):
        assert (said - wanted).std() < 0.01 * wanted.std((0, 2, 3)).mean()


def test_a_narrowed_model_opens_as_it_was_saved(wide, harbours, taught, tmp_path):
    narrow = narrowed(wide, load_scenes([read_labels(harbours / "shots.json")], taught.info), steps=1)
    Checkpoint(narrow, taught.info).save(tmp_path / "narrow.safetensors")
    opened = Checkpoint.load(tmp_path / "narrow.safetensors").model
    assert sum(map(torch.numel, opened.parameters())) < 0.7 * sum(map(torch.numel, wide.parameters()))
    torch.testing.assert_close(opened(PIXELS), narrow(PIXELS), atol=1e-2, rtol=1e-2)

"""Gradient steps: Muon, the schedule and mixed precision."""

import pytest
import torch

from hullspot.train import optimising
from hullspot.train.muon import orthogonalise
from hullspot.train.optimising import Method


@pytest.mark.parametrize("shape", [(2, 32, 288), (1, 192, 64)])
def test_muon_keeps_the_singular_vectors_and_levels_the_values(shape):
    matrices = torch.randn(shape, generator=torch.manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, torch.diag_embed(values), atol=1e-4, rtol=0)
    assert 0.6 < values.min() <= values.max() < 1.25


def test_an_overflow_in_float16_costs_its_step_and_no_weights(monkeypatch):
    monkeypatch.setattr(optimising, "mixed_precision_type", lambda device: torch.float16)
    matrix, vector = torch.nn.Parameter(torch.ones(16, 16, 1, 1)), torch.nn.Parameter(torch.ones(3))
    stepper = optimising.Stepper([([matrix, vector], 0.1)], 10, torch.device("cpu"))
    stepper.step((matrix - 1).sqrt().sum() + vector.sum(), 0)
    assert (matrix == 1).all()
    assert (vector == 1).all()
    stepper.step(matrix.sum() + vector.sum(), 1)
    assert (vector < 1).all()


def test_the_papers_keep_their_rate_or_halve_it_late():
    assert [Method(False).share(step, 1000) for step in (100, 999)] == [1, 1]
    assert [Method(False, halved_late=True).share(step, 1000) for step in (100, 700, 999)] == [1, 1, 0.5]

"""The papers' losses against their equations, in NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hullspot.train.papers.losses import NO_OBJECT_WEIGHT, Truth, relation_loss, siou, yolo_loss
from tests.papers.equations import numbers, sigmoid, softmax

boxes = st.tuples(st.floats(0, 60), st.floats(0, 60), st.floats(2, 90), st.floats(2, 90))


def code_of(x, y, width, height):
    return torch.tensor([x, y, np.log(width), np.log(height), 0, 0, 0, 0, 0], dtype=torch.float)


def siou_by_hand(a, b):
    """As Gevorgyan states it, for centres and sizes."""
    (centre, size), (true_centre, true_size) = np.reshape(a, (2, 2)), np.reshape(b, (2, 2))
    low, high = (
        np.array([centre - size / 2, true_centre - true_size / 2]),
        np.array([centre + size / 2, true_centre + true_size / 2]),
    )
    shared = np.maximum(high.min(0) - low.max(0), 0).prod()
    offset = np.abs(centre - true_centre)
    angle = 1 - 2 * np.sin(np.arctan2(offset[1], offset[0]) - np.pi / 4) ** 2
    distance = (1 - np.exp(-(2 - angle) * (offset / (high.max(0) - low.min(0))) ** 2)).sum()
    shape = ((1 - np.exp(-np.abs(size - true_size) / np.maximum(size, true_size))) ** 4).sum()
    return 1 - shared / (size.prod() + true_size.prod() - shared) + (distance + shape) / 2


@given(boxes, boxes)
def test_siou_is_equation_12(a, b):
    assert siou(code_of(*a)[None], code_of(*b)[None]).item() == pytest.approx(siou_by_hand(a, b), abs=1e-4)


def test_siou_has_a_gradient_where_the_centres_coincide():
    code = code_of(9, 9, 20, 10)[None].requires_grad_()
    siou(code, code_of(9, 9, 30, 10)[None]).sum().backward()
    assert code.grad.isfinite().all()
    assert code.grad[0, 2] < 0


def truth_of(box, known=True):
    masks = [torch.full((1, (64 // stride) ** 2), known) for stride in (8, 16, 32)]
    return Truth(torch.tensor([0]), torch.tensor([1]), code_of(*box)[None], masks)


@pytest.mark.parametrize("known", [True, False])
def test_the_yolo_loss_is_equations_11_to_16(known):
    torch.manual_seed(0)
    # Every predicted box is tiny, so the positives are the object's own anchors: the square ones round its centre.
    raw = [0.3 * torch.randn(1, 2, 11, 3, side, side) for side in (8, 4, 2)]
    box, said = (32, 24, 22, 22), numbers(raw[0][0])
    each, presence = [], []
    for row, column in ((2, 3), (2, 4), (3, 3), (3, 4)):
        own = said[1, :, 0, row, column]
        centre = (own[:2] + np.array([column, row]) + 0.5) * 8
        location = np.square((centre - box[:2]) / 8).sum() + np.square(own[2:4] - np.log(22)).sum()
        location += 0.2 * np.square(own[4:9]).sum()
        cross_class = -np.log(softmax(said[:, 10, 0, row, column], 0)[1])
        each.append(location + siou_by_hand((*centre, *np.exp(own[2:4])), box) + cross_class)
        presence.append(sigmoid(own[9]))
    absence = -np.log(1 - sigmoid(np.concatenate([numbers(level[0, :, 9]).ravel() for level in raw])))
    absence = (absence.sum() + np.log(1 - np.array(presence)).sum()) / (len(absence) - 4)
    expected = np.mean(each) - np.log(presence).mean() + NO_OBJECT_WEIGHT * absence * known
    assert_allclose(yolo_loss([level.flatten(1, 3) for level in raw], 2, truth_of(box, known)), expected, rtol=1e-4)


def test_the_relation_loss_matches_proposals_by_overlap_and_passes_over_the_unknown():
    torch.manual_seed(0)
    box, near = (30, 30, 20, 10), (32, 30, 20, 10)
    code = torch.stack([code_of(*near), code_of(50, 50, 20, 10), code_of(9, 9, 20, 10)])[None]
    logits, changes = torch.randn(1, 3, 2), torch.zeros(1, 3, 2, 9)
    changes[0, 0, 1, 0] = 0.05
    total, matches = relation_loss(logits, changes, code, torch.tensor([[False, True, False]]), truth_of(box))
    p = sigmoid(numbers(logits[0]))
    assert matches == 1
    assert_allclose(
        total, siou_by_hand((33, 30, 20, 10), box) - np.log([1 - p[0, 0], p[0, 1], *(1 - p[1])]).sum(), rtol=1e-4
    )

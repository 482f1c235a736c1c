"""Each part of the Relation paper, and the YOLO head, against its equation in NumPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from hullspot.train.model.design import Design
from hullspot.train.model.papers.backbones import dark_net
from hullspot.train.model.papers.correlation import Correlation
from hullspot.train.model.papers.detector import PaperDetector
from hullspot.train.model.papers.relation import HEADS, RelationHeads, SupportTerms
from hullspot.train.model.papers.roi_align import roi_align
from hullspot.train.model.papers.scale_head import ScaleHead
from hullspot.train.model.papers.yolo import propose
from tests.paper_models import random_chips
from tests.papers import equations
from tests.papers.equations import convolve, linear, numbers, randomised, relu, sigmoid, softmax, unit, windows

pytestmark = pytest.mark.usefixtures("seeded_without_gradients")


def test_the_backbone_is_darknet_53_without_its_classifier():
    with torch.device("meta"):
        full = dark_net(1.0)
    assert sum(parameter.numel() for parameter in full.parameters()) == 40_584_928  # as published for YOLOv3
    backbone, images = randomised(dark_net(0.125)), torch.rand(1, 3, 32, 64)
    x, levels = unit(backbone.stem, numbers(images[0])), []
    for strided, *blocks in backbone.blocks:
        x = unit(strided, x)
        for block in blocks:
            x = x + unit(block.units[1], unit(block.units[0], x))
        levels.append(x)
    for result, expected in zip(backbone(images), levels[2:], strict=True):
        assert_allclose(result[0], expected, atol=1e-4)


@pytest.mark.parametrize("side", [1, 3, 5, 7])
@pytest.mark.parametrize("training", [False, True])
def test_the_head_reads_each_class_s_attention_map(side, training):
    head, features, kernels = Correlation(5, torch.randn(4)), torch.randn(2, 5, 6, 9), torch.randn(3, 5, side, side)
    with torch.set_grad_enabled(training):
        results = numbers(head(features, kernels))
    for image, result in zip(numbers(features), results, strict=True):
        attention = np.einsum("chwij,ncij->nhwc", windows(image, side, side // 2), numbers(kernels))
        assert_allclose(result.reshape(3, 4, 6, 9), np.moveaxis(linear(head, attention), 3, 1), atol=1e-5)


def test_roi_align_samples_the_middle_of_each_bin():
    features = torch.randn(2, 3, 9, 12)
    corners = np.array([[[1.3, 2.2, 7.9, 5.1], [-2, -1, 3, 4]], [[0, 0, 12, 9], [10.5, 3, 14, 3.4]]])
    centres, sizes = (corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]
    result = roi_align(features, *(torch.tensor(values / (12, 9)).float() for values in (centres, sizes)))
    expected = [equations.roi_align(numbers(features[image]), *box) for image in (0, 1) for box in corners[image]]
    assert_allclose(result, expected, atol=1e-5)


def test_supports_are_averaged_and_then_pooled():
    model, chips = randomised(PaperDetector(Design("relation", 0.125), 2)), random_chips(2, 3, 96)
    supports = model.encode(chips, torch.arange(2))
    for class_id in range(2):
        for level, maps in zip(supports, model.extract(chips.pixels[class_id]), strict=True):
            mean, side = numbers(maps).mean(0), maps.shape[-1]
            pooled = mean.reshape(-1, 3, side // 3, 3, side // 3).mean((2, 4))
            assert_allclose(level.kernels[class_id], pooled / 9, rtol=1e-3, atol=1e-4)
            box = np.array([1, 1, 7, 7]) * side / 8
            assert_allclose(level.maps[class_id], equations.roi_align(mean, *box), rtol=1e-3, atol=1e-4)


def related(heads, terms, support, query, names):
    """The three heads as the paper states them, on the concatenated pair: the logit, and the change of box."""
    pair, logit, change = np.concatenate([support, query]), numbers(heads.prior), np.zeros(9)
    if "global" in names:
        first = np.hstack([numbers(terms.pooled.weight), numbers(heads.pooled.weight)])
        hidden = relu(first @ pair.mean((1, 2)) + numbers(terms.pooled.bias))
        logit = logit + linear(heads.perceptron[3], relu(linear(heads.perceptron[1], hidden)))[0]
    if "local" in names:
        logit = (
            logit
            + linear(terms.local, (linear(terms.shared, support.T) * linear(terms.shared, query.T)).mean((0, 1)))[0]
        )
    if "patch" in names:
        x = windows(pair, 3, 0).mean((3, 4))
        first = np.concatenate([numbers(terms.patch.weight), numbers(heads.patch.weight)], 1)
        x = relu(convolve(x, first) + numbers(terms.patch.bias)[:, None, None])
        for layer in (heads.layers[1], heads.layers[3]):
            x = relu(convolve(x, numbers(layer.weight), 0) + numbers(layer.bias)[:, None, None])
        assert x.shape == (len(query), 3, 3)
        logit, change = logit + linear(heads.match, x.mean((1, 2)))[0], 0.1 * linear(heads.boxes, x.mean((1, 2)))
    return logit, change


@pytest.mark.parametrize("names", [("global",), ("local",), ("patch",), HEADS])
def test_the_relation_heads_compare_every_proposal_with_every_class(names):
    design = Design("relation", without=tuple(set(HEADS) - set(names)))
    heads, terms = RelationHeads(16, design), SupportTerms(16, design)
    rois, maps = 3 * torch.randn(4, 16, 7, 7), 3 * torch.randn(3, 16, 7, 7)
    logits, changes = heads(rois, terms(maps))
    for roi, class_id in np.ndindex(4, 3):
        logit, change = related(heads, terms, numbers(maps[class_id]), numbers(rois[roi]), names)
        assert_allclose(logits[roi, class_id], logit, atol=1e-5)
        assert_allclose(changes[roi, class_id], change, atol=1e-5)


def test_a_cell_reports_its_surest_anchor_with_the_softmax_across_classes():
    raw = torch.randn(1, 2, 11, 3, 4, 6)
    raw[:, :, 9] = -9
    raw[0, 1, 9, 2, 3, 4], raw[0, 1, 9, 2, 3, 5] = 1.5, 0.5
    proposals, cell = propose(raw.flatten(1, 3), 11, 16), 3 * 6 + 4
    said = numbers(raw[0, :, :, 2, 3, 4])
    assert_allclose(proposals.scores[0, 1, cell], sigmoid(1.5) * softmax(said[:, 10], 0)[1], rtol=1e-5)
    assert_allclose(proposals.code[0, :, cell], [*(said[1, :2] + np.array([4.5, 3.5])) * 16, *said[1, 2:9]], atol=1e-5)
    assert proposals.priority[0].argmax() == cell
    assert proposals.scores[0, 1, cell + 1] < 0.06 * sigmoid(0.5)


def test_the_second_look_rescores_the_best_proposals_and_keeps_the_rest():
    head = ScaleHead(16, 32, Design("relation"))
    head.correlation.weight[27:] *= 20
    features, kernels, maps = torch.randn(1, 16, 20, 30), torch.randn(2, 16, 3, 3) / 3, torch.randn(2, 16, 7, 7)
    first = propose(head.correlation(features, kernels), head.fields, 32)
    scores, code = head(features, kernels, maps)
    order = first.priority[0].argsort(descending=True)
    best, rest = order[0], order[16:]
    assert first.priority[0, best] - first.priority[0, rest[0]] > 1
    centre, size = numbers(first.code[0, :2, best]), np.exp(numbers(first.code[0, 2:4, best]))
    roi = equations.roi_align(numbers(features[0]), *(centre - size / 2) / 32, *(centre + size / 2) / 32)
    logits, changes = map(
        np.array, zip(*(related(head.relation, head.terms, own, roi, HEADS) for own in numbers(maps)), strict=True)
    )
    assert_allclose(scores[0, :, best], numbers(first.scores[0, :, best]) * sigmoid(logits), rtol=1e-4)
    change = softmax(logits, 0) @ changes * [*size, *[1] * 7]
    assert_allclose(code[0, :, best], numbers(first.code[0, :, best]) + change, atol=1e-4)
    assert torch.equal(scores[0, :, rest], first.scores[0, :, rest])
    assert torch.equal(code[0, :, rest], first.code[0, :, rest])

"""Each part of the Context paper against its equation, in NumPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from hullspot.train.model.design import Design
from hullspot.train.model.papers.backbones import GhostStage, ghost_net
from hullspot.train.model.papers.foreground import CUT_OFF, enhance_foreground
from hullspot.train.model.papers.fusion import DynamicConvolution
from hullspot.train.model.papers.gcu import Assignment, GraphUnit
from hullspot.train.model.papers.panet import PathAggregation
from hullspot.train.model.papers.reweighting import GlobalContext, Reweighting
from tests.papers.equations import convolve, linear, numbers, randomised, relu, sigmoid, softmax, unit

pytestmark = pytest.mark.usefixtures("seeded_without_gradients")


def test_foreground_enhancement_is_equations_1_to_3():
    images, side = torch.rand(2, 3, 24, 24).cumsum(3), 24
    xyxy = [[3, 5, 20, 11], [0, 2, 9, 24]]
    enhanced = enhance_foreground(images, torch.tensor(xyxy, dtype=torch.float))
    steps = np.arange(-side // 2, side // 2)
    waves = np.exp(-2j * np.pi * np.outer(steps, np.arange(side)) / side)
    radii = np.hypot(steps[:, None], steps).round()
    for image, (left, top, right, bottom), result in zip(numbers(images), xyxy, enhanced, strict=True):
        spectrum = np.abs(waves @ image.mean(0) @ waves.T)
        rings = {radius: spectrum[radii == radius].mean() for radius in range(side // 2 + 1)}
        share = sum(value for radius, value in rings.items() if radius > CUT_OFF * side / 2) / sum(rings.values())
        expected = image * share
        expected[:, top:bottom, left:right] = image[:, top:bottom, left:right]
        assert 0.01 < share < 0.9
        assert_allclose(result, expected, rtol=1e-4)


def test_the_full_size_backbone_is_table_1():
    with torch.device("meta"):
        backbone, x = ghost_net(1.0), torch.zeros(1, 3, 512, 512)
        shapes = [tuple((x := part(x)).shape[1:]) for part in (backbone.stem, *backbone.blocks)]
    assert shapes == [(32, 256, 256), (128, 128, 128), (256, 64, 64), (512, 32, 32), (1024, 16, 16)]
    assert [len(stage.complex) for stage in backbone.blocks] == [1, 1, 5, 5]


def test_a_ghost_stage_is_equation_4():
    stage, x = randomised(GhostStage(8, 16, 2)), torch.randn(1, 8, 6, 10)

    def bottleneck(block, x, shortcut):
        first, second, third = block.units
        return relu(unit(third, unit(second, unit(first, x))) + shortcut)

    pooled = numbers(x[0]).reshape(8, 3, 2, 5, 2).mean((2, 4))
    y = bottleneck(stage.strided, numbers(x[0]), unit(stage.strided.shortcut[1], pooled))
    complex_half = y[:8]
    for block in stage.complex:
        complex_half = bottleneck(block, complex_half, complex_half)
    assert_allclose(stage(x)[0], np.concatenate([complex_half, unit(stage.cheap, y[8:])]), atol=1e-5)


def test_the_neck_goes_top_down_and_then_bottom_up():
    neck = randomised(PathAggregation((8, 16, 32), depth=1))
    levels = [torch.randn(1, channels, 64 // channels, 96 // channels) for channels in (8, 16, 32)]

    def merge(part, *maps):
        x = np.concatenate(maps)
        deep = unit(part.deep[0], x)
        deep = deep + unit(part.deep[1].units[1], unit(part.deep[1].units[0], deep))
        return unit(part.mix, np.concatenate([deep, unit(part.shallow, x)]))

    fine, middle, coarse = (numbers(level[0]) for level in levels)
    top = unit(neck.narrow_32, coarse)
    between = unit(neck.narrow_16, merge(neck.down_16, np.kron(top, np.ones((2, 2))), middle))
    fine = merge(neck.down_8, np.kron(between, np.ones((2, 2))), fine)
    middle = merge(neck.up_16, unit(neck.halve_8, fine), between)
    coarse = merge(neck.up_32, unit(neck.halve_16, middle), top)
    for result, output, expected in zip(neck(levels), neck.blocks, (fine, middle, coarse), strict=True):
        assert_allclose(result[0], unit(output, expected), atol=1e-5)


def test_the_graph_unit_is_equations_5_and_6_and_algorithm_1():
    gcu, features = GraphUnit(6), 2 * torch.randn(2, 6, 30, 40) + 1
    gcu.assignment.spread.normal_(0, 0.5)
    centres, sigma = numbers(gcu.assignment.centres), sigmoid(numbers(gcu.assignment.spread))
    for image, result in zip(numbers(features), gcu(features), strict=True):
        x = image.reshape(6, -1).T
        expected = x.copy()
        for rows, graph in zip((slice(0, 4), slice(4, 12)), gcu.graphs, strict=True):
            residuals = x[:, None] - centres[rows]
            q = softmax(-np.square(residuals / sigma[rows]).sum(2) / 2, 1)
            z = (q[..., None] * residuals).sum(0) / q.sum(0)[:, None] / sigma[rows]
            z /= np.linalg.norm(z, axis=1, keepdims=True)
            expected += q @ relu(z @ z.T @ z @ numbers(graph.weight).T)
        assert_allclose(result.flatten(1).T, expected, atol=5e-3)  # the guards against dividing by zero


def test_a_vertex_without_pixels_leaves_the_result_finite():
    gcu = GraphUnit(6)
    gcu.assignment.centres[0] = 1000
    assert gcu(torch.rand(1, 6, 4, 4)).isfinite().all()


def test_the_vertices_start_at_the_clusters_of_the_features():
    clusters, assignment = 20 * torch.eye(4), Assignment(4)
    pixels = clusters.repeat(400, 1) + 0.5 * torch.randn(1600, 4)
    assignment.cluster(pixels.T.reshape(1, 4, 40, 40))
    found = assignment.centres[:4]
    assert_allclose(found[found.argmax(1).argsort()], clusters, atol=0.1)
    assert_allclose(assignment.sigma[:4], 0.5, atol=0.06)


def test_the_global_block_is_equations_7_and_8():
    block, maps = randomised(GlobalContext(16)), torch.randn(2, 16, 3, 5)
    narrow, norm, _, widen = block.transform
    for own, result in zip(numbers(maps), block(maps), strict=True):
        cells = own.reshape(16, -1).T
        hidden = linear(narrow, softmax(cells @ numbers(block.attend.weight).ravel(), 0) @ cells)
        hidden = (hidden - hidden.mean()) / np.sqrt(hidden.var() + norm.eps) * numbers(norm.weight) + numbers(norm.bias)
        assert_allclose(result, own + linear(widen, relu(hidden))[:, None, None], atol=1e-5)


def test_the_fusion_module_is_equation_9_pooled():
    fusion, maps = DynamicConvolution(8), torch.randn(2, 8, 4, 5) + 1
    kernels = numbers(fusion.weight).reshape(4, 8, 8, 3, 3)
    for own, result in zip(numbers(maps), fusion(maps), strict=True):
        logits = linear(fusion.attend[2], relu(linear(fusion.attend[0], own.mean((1, 2)))))
        w, f, c, s = np.split(logits, [4, 12, 20])
        weight = np.einsum(
            "n,o,i,yx,noiyx->oiyx", softmax(w, 0), sigmoid(f), sigmoid(c), sigmoid(s).reshape(3, 3), kernels
        )
        assert_allclose(result, convolve(own, weight).mean((1, 2)) + numbers(fusion.bias), atol=1e-5)


def test_the_baseline_reweighting_module_is_convolutions_and_pooling():
    module = randomised(Reweighting(Design("context", 0.125, ("fe", "gfpe", "ffm"))))
    images = torch.rand(1, 3, 64, 64)
    x, vectors = unit(module.network.stem, numbers(images[0])), []
    for _, layer in module.network.blocks:
        x = unit(layer, x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max((2, 4)))
        vectors.append(x.max((1, 2)))
    for result, expected in zip(module(images, torch.zeros(1, 4)), vectors[2:], strict=True):
        assert_allclose(result[0], expected, atol=1e-5)


def test_the_support_side_is_its_four_parts_in_turn():
    module, images = randomised(Reweighting(Design("context", 0.125))), torch.rand(1, 3, 64, 64)
    xyxy = torch.tensor([[8.0, 16, 56, 48]])
    maps = module.network(enhance_foreground(images, xyxy))
    for result, level, gfpe, ffm in zip(module(images, xyxy), maps, module.gfpe, module.ffm, strict=True):
        assert (type(gfpe), type(ffm)) == (GlobalContext, DynamicConvolution)
        assert torch.equal(result, ffm(gfpe(level)))

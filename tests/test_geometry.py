"""Boxes, polygons and their overlaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import Polygon

from hullspot.core.box_code import breadths, decode_boxes, encode_boxes
from hullspot.core.geometry import bounds, enclosing_rectangle, rectangles_of_corners
from hullspot.runtime.overlaps import overlapping_pairs
from hullspot.runtime.suppression import suppress
from tests.support import iou_matrix, rectangle

sides = st.integers(4, 600).map(lambda halves: halves / 2)
places = st.integers(-400, 400).map(lambda quarters: quarters / 4)
rectangles = st.builds(rectangle, places, places, sides, sides, st.integers(-360, 360))


def true_iou(a, b):
    a, b = Polygon(a), Polygon(b)
    shared = a.intersection(b, grid_size=1e-7).area
    return shared / (a.area + b.area - shared)


@given(rectangles, rectangles, st.sampled_from([0, 100_000]))
def test_iou_agrees_with_shapely_even_far_from_the_origin(a, b, offset):
    assert iou_matrix(a[None] + offset, b[None] + offset)[0, 0] == pytest.approx(true_iou(a, b), abs=2e-3)


@given(rectangles, st.floats(-1e-5, 1e-5), st.sampled_from([0, 0.3]))
def test_iou_holds_for_boxes_whose_edges_nearly_coincide(a, nudge, slide):
    b = a + nudge + slide * (a[1] - a[0])
    assert iou_matrix(a[None], b[None])[0, 0] == pytest.approx((1 - slide) / (1 + slide), abs=2e-3)


@given(rectangles)
def test_corners_run_clockwise_from_a_long_side(corners):
    _, (size,), (angle,) = rectangles_of_corners(corners[None])
    assert Polygon(corners).exterior.is_ccw  # Shapely's y points up, so on screen this is clockwise.
    assert size[0] >= size[1] - 1e-9
    assert 0 <= angle <= np.pi


@pytest.mark.parametrize(
    ("degrees", "expected"),
    [
        (0, [[0, 8], [20, 8], [20, 12], [0, 12]]),
        (180, [[0, 8], [20, 8], [20, 12], [0, 12]]),
        (90, [[12, 0], [12, 20], [8, 20], [8, 0]]),
    ],
)
def test_right_angles_follow_the_stated_convention(degrees, expected):
    np.testing.assert_allclose(rectangle(10, 10, 20, 4, degrees), expected, atol=1e-9)


@given(rectangles | st.builds(rectangle, places, places, st.just(30), st.just(30), st.integers(0, 180)))
def test_corners_survive_the_box_code_and_the_enclosing_rectangle(corners):
    code = encode_boxes(bounds(corners)[None], corners[None])
    xyxy, decoded = decode_boxes(code)
    np.testing.assert_allclose(xyxy[0], bounds(corners), atol=1e-6)
    assert breadths(code)[0] == pytest.approx(np.linalg.norm(corners[2] - corners[1]))
    for again in (decoded[0], enclosing_rectangle(corners)):
        assert np.linalg.norm(corners[:, None] - again, axis=2).min(1).max() < 0.01


def test_the_box_code_does_not_jump_where_the_angle_wraps():
    a, b = (rectangle(0, 0, 50, 10, degrees)[None] for degrees in (0.1, 179.9))
    assert np.abs(encode_boxes(bounds(a), a) - encode_boxes(bounds(b), b)).max() < 0.02


@given(st.integers(0, 200), st.integers(0, 1000))
def test_overlapping_pairs_are_those_that_brute_force_finds(count, seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(-100, 400, (count, 2))
    boxes = np.hstack([starts, starts + np.exp(rng.uniform(0, 5, (count, 2))).astype(int)]).astype(float)
    apart = (boxes[:, None, :2] >= boxes[:, 2:]).any(2)
    expected = np.argwhere(np.triu(~apart & ~apart.T, 1)).tolist()
    assert sorted(np.column_stack(overlapping_pairs(boxes)).tolist()) == expected


@given(st.lists(rectangles, min_size=1, max_size=12))
def test_suppression_keeps_the_best_and_leaves_no_duplicate(boxes):
    keep = suppress(np.array(boxes), np.arange(len(boxes)))
    for index, box in enumerate(boxes):
        worst = max((true_iou(box, boxes[better]) for better in range(index) if keep[better]), default=0)
        assert worst < 0.401 if keep[index] else worst > 0.399


def test_a_weaker_part_is_suppressed_only_by_its_own_class():
    boxes = np.array([rectangle(0, 0, 100, 20), rectangle(30, 0, 20, 10)])
    assert suppress(boxes, np.array([0, 0])).tolist() == [True, False]
    assert suppress(boxes, np.array([0, 1])).tolist() == [True, True]
    assert suppress(boxes[::-1], np.array([0, 0])).tolist() == [True, True]

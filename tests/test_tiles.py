"""Tiles, seams and suppression, with a backend that reads painted shapes exactly: any fault is the runtime's."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hullspot.core.box_code import encode_boxes
from hullspot.core.geometry import bounds, corners_of_xyxy, enclosing_rectangle, fill
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.runtime.backends.padding import pad_tile
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.resampling import resample
from hullspot.runtime.seams import merge_tiles
from hullspot.runtime.sources.frame import ArrayRaster
from hullspot.runtime.tiling import Window, overlap_for, plan_windows
from tests.support import detections, iou_matrix, rectangle


class ShapeReader:
    """Like the network, it fires on every cell of an object. A smaller piece scores higher, as a trap."""

    def __init__(self, oriented):
        self.oriented = oriented

    def run(self, batch):
        assert batch.shape[1] % 32 == batch.shape[2] % 32 == 0
        count, labels, stats, _ = cv2.connectedComponentsWithStats((batch[0, ..., 0] > 127).astype(np.uint8), None, 4)
        grid = (batch.shape[1] // 8, batch.shape[2] // 8)
        scores, code = np.zeros((1, 1, *grid), np.float32), np.zeros((1, 9, *grid), np.float32)
        for label in range(1, count):
            x, y, width, height, area = stats[label]
            points = np.argwhere(labels[y : y + height, x : x + width] == label)[:, ::-1] + (x, y)
            outline = corners_of_xyxy(np.hstack([points, points + 1])).reshape(-1, 2)
            corners = enclosing_rectangle(outline)
            columns, rows = (points // 8).T
            scores[0, 0, rows, columns] = 0.5 + 0.4 / (1 + area / 500)
            code[0, :, rows, columns] = encode_boxes(bounds(corners if self.oriented else outline)[None], corners[None])
        return scores, code


def detect(size, shapes, taught_px=100.0, scale=1.0, tile_px=512, oriented=True):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for shape in shapes:
        fill(pixels, shape, 255, 255, 255)
    info = ModelInfo((ClassInfo("ship", 0.3, oriented, (taught_px, taught_px)),), scale)
    return Pipeline(ShapeReader(oriented), info, DetectSettings(), (tile_px, tile_px))(ArrayRaster(pixels))


def assert_each_found_once(found, shapes, iou=0.7):
    assert len(found) == len(shapes)
    assert (iou_matrix(np.array(shapes), found.corners).max(1) > iou).all()


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([0.1, 0.68, 1, 2.3]), st.integers(64, 500))
def test_windows_cover_the_image_with_their_overlap(width, height, scale, overlap):
    windows = plan_windows(width, height, scale, 1280, overlap)
    assert len({(window.width, window.height) for window in windows}) == 1
    assert max(windows[0].scaled_size(scale)) <= 1280
    for length, spans in (
        (width, {(w.left, w.right) for w in windows}),
        (height, {(w.top, w.bottom) for w in windows}),
    ):
        starts, stops = np.array(sorted(spans)).T
        assert (starts[0], stops[-1]) == (0, length)
        assert (stops[:-1] - starts[1:] >= overlap / scale).all()


def test_overlap_follows_the_taught_sizes():
    assert 300 < overlap_for(300, 1280) < 512
    assert overlap_for(20, 1280) < 100


@settings(max_examples=60)
@given(st.integers(280, 560), st.integers(280, 560), st.integers(0, 179), st.sampled_from([0.5, 1, 1.5]))
def test_a_ship_on_a_seam_or_the_corner_of_four_tiles_is_one_whole_box(x, y, degrees, scale):
    ship = rectangle(x / scale, y / scale, 100 / scale, 20 / scale, degrees)
    assert_each_found_once(detect((round(840 / scale),) * 2, [ship], 100 / scale, scale), [ship])


@settings(max_examples=60)
@given(st.integers(500, 800), st.integers(500, 800), st.integers(0, 179), st.integers(150, 900))
def test_a_ship_longer_than_the_overlap_is_still_one_box(x, y, degrees, length):
    ship = rectangle(x, y, length, 30, degrees)
    assert_each_found_once(detect((1300, 1300), [ship], taught_px=40), [ship], iou=0.6)


def test_long_ships_abreast_across_a_seam_stay_apart():
    ships = [rectangle(450, y, 500, 20, 5) for y in (200, 226)]
    assert_each_found_once(detect((900, 400), ships, taught_px=40), ships)


@pytest.mark.parametrize("x", [100, 330, 337, 420, 501])
def test_hulls_side_by_side_at_45_degrees_are_two(x):
    # Painting adds up to a pixel, so that these come out 100 x 12 px and 2 px apart.
    step = 14 / np.sqrt(2)
    ships = [rectangle(x, 200, 99, 11, 45), rectangle(x - step, 200 + step, 99, 11, 45)]
    assert_each_found_once(detect((840, 400), ships), ships)


def test_two_thousand_boats_in_one_tile_are_all_reported():
    boats = [rectangle(12 + 24 * i, 12 + 24 * j, 14, 6, 9 * (i + j)) for i in range(50) for j in range(40)]
    assert_each_found_once(detect((1200, 960), boats, taught_px=14, tile_px=1280), boats, iou=0.5)


@pytest.mark.parametrize("scale", [0.37, 1, 2.5])
@pytest.mark.parametrize("size", [(1, 1), (200, 1), (1, 77), (33, 47), (501, 303)])
def test_boxes_are_in_the_pixels_of_a_small_or_odd_image(size, scale):
    whole = np.array([0.0, 0, *size])
    found = detect(size, [corners_of_xyxy(whole)], scale=scale, tile_px=1280, oriented=False)
    np.testing.assert_allclose(found.xyxy, [whole], atol=1e-3)


@pytest.mark.parametrize(("size", "tile_size"), [((32, 384), (32, 384)), ((1, 33), (32, 64)), ((385, 450), (448, 512))])
def test_a_tile_is_padded_with_black_and_a_large_one_in_coarser_steps(size, tile_size):
    pixels = np.random.default_rng(0).integers(1, 256, (*size, 3), np.uint8)[::-1]
    expected = np.pad(pixels, ((0, 64), (0, 64), (0, 0)))
    np.testing.assert_array_equal(pad_tile(pixels), expected[: tile_size[0], : tile_size[1]])


def test_a_find_in_the_padding_is_dropped():
    class FiresEverywhere:
        def run(self, batch):
            boxes = np.array([rectangle(x, y, 6, 6) for y in range(4, 64, 8) for x in range(4, 64, 8)])
            return np.ones((1, 1, 8, 8), np.float32), encode_boxes(bounds(boxes), boxes).T.reshape(1, 9, 8, 8)

    info = ModelInfo((ClassInfo("ship", 0.3, False, (6, 6)),), 1.0)
    found = Pipeline(FiresEverywhere(), info, DetectSettings())(ArrayRaster(np.zeros((40, 33), np.uint8)))
    assert len(found) == 5 * 4
    assert (found.xyxy[:, 2:] <= (33, 40)).all()


def test_the_upright_box_bounds_the_polygon_only_for_an_oriented_class():
    diamond = np.array([[50.0, 100], [150, 60], [250, 100], [150, 140]])
    oriented, upright = (detect((300, 200), [diamond], 200, oriented=flag) for flag in (True, False))
    np.testing.assert_allclose(oriented.xyxy, bounds(oriented.corners))
    np.testing.assert_allclose(upright.xyxy, [[50, 60, 250, 140]], atol=1.5)
    assert np.abs(oriented.xyxy - upright.xyxy).max() > 10


def test_strong_reduction_skips_no_pixel():
    stripes = np.zeros((640, 640), np.uint8)
    stripes[:, ::8] = 240
    assert np.abs(resample(stripes, 40, 40).astype(int) - 30).max() <= 1


def test_a_sliver_at_a_seam_gives_way_to_the_whole_find_that_it_only_grazes():
    windows = [Window(0, 0, 500, 500), Window(0, 350, 500, 850)]
    sliver, whole = detections([rectangle(100, 495, 36, 30)], [0.9]), detections([rectangle(100, 528, 70, 66)], [0.7])
    assert merge_tiles([sliver, whole], windows, Window(0, 0, 500, 850), 1.0).scores.tolist() == [0.7]

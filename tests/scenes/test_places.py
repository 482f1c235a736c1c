"""From pixels to the Earth, and true lengths and bearings."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from hullspot.runtime.geo.ellipsoid import east_north_m, measure_boxes
from hullspot.runtime.geo.georeferencing import ground_of_control_points
from hullspot.runtime.sources.images import survey_image
from hullspot.runtime.tiling import Window
from tests.scene_files import BLANK, write_scene
from tests.support import rectangle


@given(st.floats(-180, 180), st.floats(-84, 84), st.floats(20, 500), st.floats(0, 179))
def test_lengths_and_bearings_agree_with_an_equidistant_projection(longitude, latitude, length, degrees):
    plane = {"proj": "aeqd", "lon_0": round(longitude, 4), "lat_0": round(latitude, 4), "datum": "WGS84"}
    corners = np.array(rasterio.warp.transform(plane, "EPSG:4326", *rectangle(0, 0, length, 10, degrees).T)).T
    (long,), (wide,), (bearing,) = measure_boxes(corners[None])
    assert (long, wide) == pytest.approx((length, 10), abs=0.01)
    assert abs((bearing - (90 - degrees) + 90) % 180 - 90) < 0.02


def held_out_misses_m(points, extent):
    """For a tenth of the inner points at a time, how far from each the others put it."""
    pixels, places = (np.array([[p.col, p.row, p.x, p.y] for p in points]).reshape(-1, 2, 2)).swapaxes(0, 1)
    inner, misses = np.flatnonzero(((pixels > pixels.min(0) + 1) & (pixels < pixels.max(0) - 1)).all(1)), []
    for held in (inner[start::10] for start in range(10)):
        rest = [point for index, point in enumerate(points) if index not in held]
        ground = ground_of_control_points(rest, "EPSG:4326", extent)
        np.testing.assert_allclose(ground.to_pixels(ground.to_crs(pixels[held])), pixels[held], atol=0.5)
        misses += np.linalg.norm(east_north_m(ground.to_crs(pixels[held]), places[held]), axis=1).tolist()
    return np.array(misses)


def test_a_spline_follows_control_points_that_no_plane_fits():
    grid = [(x, y) for x in range(0, 2001, 100) for y in range(0, 1001, 100)]
    bulge_m = 300
    points = [GroundControlPoint(y, x, 20 + x / 1e3, 70 - y / 1e3 + bulge_m * np.sin(x / 300) / 111e3) for x, y in grid]
    assert held_out_misses_m(points, Window(0, 0, 2000, 1000)).max() < 15


def test_the_control_points_of_a_real_radar_scene(data):
    with rasterio.open(path := data / "formats/rasters/control_points_only.tif") as dataset:
        points = dataset.gcps[0]
    extent, ground = survey_image(path)
    own = ground.to_crs(np.array([(point.col, point.row) for point in points]))
    assert np.abs(east_north_m(own, np.array([(point.x, point.y) for point in points]))).max() < 0.1
    misses = held_out_misses_m(points, extent)
    assert misses.max() < 20


def test_rational_polynomials_place_a_scene(tmp_path):
    one, by_longitude, by_latitude = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 100, 10, 0.01, one, [-x for x in by_latitude], 4, 1000, 20, 0.01, one, by_longitude, 4, 1000)
    ground = survey_image(write_scene(tmp_path / "a.tif", BLANK, crs=None, transform=None, rpcs=rpcs))[1]
    np.testing.assert_allclose(ground.to_crs(np.array([104.5, 4.5])), (20.001, 10), atol=1e-7)

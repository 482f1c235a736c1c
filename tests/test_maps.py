"""Finds on the Earth: positions, sizes and bearings, map layers, and areas."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.warp
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine

import hullspot
from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.runtime.geo.ellipsoid import east_north_m, measure_boxes
from hullspot.runtime.geo.georeferencing import ground_of_control_points
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.scenes.stack import Stack
from hullspot.runtime.sources.images import open_image, survey_image
from hullspot.runtime.tiling import Window
from tests import scene_files
from tests.scene_files import MIN_SCORE, UTM, counting_runs, detect, grid, harbour, ring, write_area, write_scene
from tests.support import assert_refused, detections, rectangle

detector = scene_files.detector
PORT = harbour(30)
BLANK = np.zeros((8, 8), np.uint8)
COS, SIN = np.cos(np.radians(50)), np.sin(np.radians(50))


def written(folder, corners, target="f.geojson", name="ship", **profile):
    """Write one given find of a scene."""
    frame = open_image(write_scene(folder / "a_20240102T032129.tif", BLANK, **profile))
    info = ModelInfo((ClassInfo(name, 0.5, True, (9, 9)),), 1.0)
    with open_writers([str(folder / target)], [frame.source], Path("m.onnx"), info, pytest.fail) as (writer,):
        writer.write(frame, detections([corners], [0.9], classes=(name,)))
    return folder / target


def feature(folder, corners, **profile):
    document = json.loads(written(folder, corners, **profile).read_text())
    assert list(document) == ["type", "features"]
    return shapely.geometry.shape(document["features"][0]["geometry"]), document["features"][0]["properties"]


def test_longitude_comes_first_and_rings_run_anticlockwise(tmp_path):
    shape, fields = feature(tmp_path, rectangle(0, 0, 100, 20), transform=grid(500_000, 0, 1, 1))
    assert shape.centroid.coords[0] == pytest.approx((105, 0), abs=1e-7)
    assert shape.exterior.is_ccw
    # On its central meridian, UTM's metre is 1 / 0.9996 of a true one.
    assert fields == {
        "class": "ship",
        "score": 0.9,
        "source": fields["source"],
        "time_utc": "2024-01-02T03:21:29Z",
        "longitude": 105,
        "latitude": 0,
        "length_m": 100.04,
        "width_m": 20.01,
        "bearing_deg": 90,
    }


@pytest.mark.parametrize(
    ("linear", "bearing"),
    [
        (Affine.scale(2, -2), 120),
        (Affine.scale(2, 2), 60),
        (Affine.scale(-2, -2), 60),
        (Affine(2 * COS, 2 * SIN, 0, 2 * SIN, -2 * COS, 0), 70),
    ],
)
def test_a_turned_or_mirrored_scene_gives_ground_lengths_and_bearings(tmp_path, linear, bearing):
    transform = Affine(linear.a, linear.b, 500_000, linear.d, linear.e, 0)
    shape, fields = feature(tmp_path, rectangle(40, 10, 50, 10, 30), transform=transform)
    (longitude,), (latitude,) = rasterio.warp.transform(
        UTM, "EPSG:4326", *rasterio.transform.xy(transform, [10], [40], offset="ul")
    )
    assert (fields["longitude"], fields["latitude"]) == pytest.approx((longitude, latitude), abs=1e-7)
    assert (fields["length_m"], fields["width_m"], fields["bearing_deg"]) == pytest.approx((100, 20, bearing), abs=0.1)
    assert shape.exterior.is_ccw


def test_a_bearing_is_from_true_north_and_not_the_grids(tmp_path):
    _, fields = feature(tmp_path, rectangle(0, 0, 100, 20, 90), transform=grid(660_000, 6_650_000, 1, 1))
    convergence = (fields["longitude"] - 105) * np.sin(np.radians(fields["latitude"]))
    assert fields["bearing_deg"] == pytest.approx(convergence, abs=0.06)


@given(st.floats(-180, 180), st.floats(-84, 84), st.floats(20, 500), st.floats(0, 179))
def test_lengths_and_bearings_agree_with_an_equidistant_projection(longitude, latitude, length, degrees):
    plane = {"proj": "aeqd", "lon_0": round(longitude, 4), "lat_0": round(latitude, 4), "datum": "WGS84"}
    corners = np.array(rasterio.warp.transform(plane, "EPSG:4326", *rectangle(0, 0, length, 10, degrees).T)).T
    (long,), (wide,), (bearing,) = measure_boxes(corners[None])
    assert (long, wide) == pytest.approx((length, 10), abs=0.01)
    assert abs((bearing - (90 - degrees) + 90) % 180 - 90) < 0.02


@pytest.mark.parametrize(
    "profile",
    [
        {"crs": "EPSG:32660", "transform": grid(833_978.56, 0, 1, 1)},
        {"crs": "EPSG:4326", "transform": grid(180, 0, 1 / 111_319, 1 / 111_319)},
        {
            "crs": "EPSG:4326",
            "gcps": [
                GroundControlPoint(y, x, (x / 111_319 + 360) % 360 - 180, -y / 110_574)
                for x in (-300, 10, 300)
                for y in (-300, 300)
            ],
        },
    ],
)
def test_a_box_across_the_antimeridian_is_split(tmp_path, profile):
    shape, fields = feature(tmp_path, rectangle(10, 0, 100, 20), **profile)
    west, east = shape.geoms
    assert (west.bounds[2], east.bounds[0]) == (180, -180)
    assert west.exterior.is_ccw and east.exterior.is_ccw
    assert west.area / east.area == pytest.approx(40 / 60, rel=0.01)
    assert (fields["longitude"], fields["length_m"]) == pytest.approx((-180 + 10 / 111_319, 100), rel=0.002)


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


def test_all_layers_hold_the_same_finds(model, detector, tmp_path):
    scene = write_scene(tmp_path / "港.tif", PORT.pixels)
    names = ("f.geojson", "f.geojsonl", "f.gpkg")
    result = detect(
        model,
        scene,
        f"--min-score={MIN_SCORE}",
        *(f"-o{tmp_path / name}" for name in (*names, "f.csv", "overview.png")),
    )
    assert result.returncode == 0, result.stderr
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text("utf-8-sig").splitlines()))
    centres = detector(scene).corners.mean(1) * (1, -1) + (500_000, 100_000)
    expected = np.array(rasterio.warp.transform(UTM, "EPSG:4326", *centres.T)).T
    assert len(expected) > 5
    for name in names:
        facts, _, shapes, columns = pyogrio.raw.read(tmp_path / name)
        fields = dict(zip(facts["fields"], columns, strict=True))
        assert (facts["crs"], set(fields["source"])) == ("EPSG:4326", {str(scene)})
        np.testing.assert_allclose(
            shapely.get_coordinates(shapely.centroid(shapely.from_wkb(shapes))), expected, rtol=0, atol=1e-6
        )
        for column in ("score", "longitude", "latitude", "length_m", "width_m", "bearing_deg"):
            assert fields[column].tolist() == [float(row[column]) for row in rows]
    assert Image.open(tmp_path / "overview.png").size == (640, 640)


def test_a_class_name_stays_text(tmp_path):
    name = "=cmd('船');--"
    with written(tmp_path, rectangle(0, 0, 9, 3), "f.csv", name).open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["class"] == f"'{name}"
    with closing(sqlite3.connect(written(tmp_path, rectangle(0, 0, 9, 3), "f.gpkg", name))) as database:
        assert database.execute("SELECT class FROM finds").fetchall() == [(name,)]


@pytest.mark.parametrize("name", ["f.geojson", "f.gpkg"])
def test_nothing_found_is_a_valid_empty_layer(model, tmp_path, name):
    assert detect(model, write_scene(tmp_path / "a.tif", BLANK), "-o", tmp_path / name).returncode == 0
    assert pyogrio.read_info(tmp_path / name)["features"] == 0


@pytest.mark.parametrize(
    "profile",
    [{"crs": None}, {"transform": None}, {"crs": "EPSG:4326", "transform": grid(500_000, 100_000, 1, 1)}, None],
)
def test_a_map_of_an_image_without_a_place_is_refused_before_the_run(model, tmp_path, profile):
    write_scene(tmp_path / "in/a.tif", BLANK)
    write_scene(tmp_path / "in/b.tif", BLANK, **profile) if profile else Image.new("L", (8, 8)).save(
        tmp_path / "in/b.png"
    )
    result = detect(model, tmp_path / "in", "-o", "-", "-o", tmp_path / "f.geojson")
    assert_refused(result, "in/b.", "no georeferencing")
    assert not result.stdout and not (tmp_path / "f.geojson").exists()


def write_layer(path, shape, crs, **options):
    pyogrio.raw.write(path, np.array([shape.wkb], object), [], [], geometry_type=shape.geom_type, crs=crs, **options)
    return path


def test_neither_an_area_nor_another_geopackage_is_overwritten(model, tmp_path):
    scene, area = write_scene(tmp_path / "a.tif", BLANK), write_area(tmp_path / "a.geojson", ring(0, 0, 1, 1))
    assert_refused(detect(model, scene, "--exclude", area, "-o", area), "overwritten")
    project = write_layer(tmp_path / "project.gpkg", shapely.box(0, 0, 1, 1), UTM, layer="berths")
    assert_refused(detect(model, scene, "-o", project), "berths")


def western_half(folder, form):
    """Of a harbour on the metre grid."""
    box = shapely.segmentize(shapely.box(490_000, 90_000, 500_320, 110_000), 500)
    degrees = shapely.transform(box, lambda xy: np.array(rasterio.warp.transform(UTM, "EPSG:4326", *xy.T)).T)
    outline = shapely.get_coordinates(degrees).tolist()
    if form == "geojson":
        return write_area(folder / "a.geojson", outline)
    if form == "qgis":
        return write_area(folder / "a.geojson", ring(*box.bounds), crs="urn:ogc:def:crs:EPSG::32648")
    if form == "lines":
        return write_area(folder / "a.geojson", outline[:9], outline[8:], kind="LineString")
    if form == "kml":
        return write_layer(folder / "a.kml", degrees, "EPSG:4326", driver="KML")
    return write_layer(folder / f"a.{form}", *((box, UTM) if form == "shp" else (degrees, "EPSG:4326")))


@pytest.mark.parametrize("form", ["geojson", "qgis", "lines", "shp", "gpkg", "kml"])
def test_within_and_exclude_divide_the_finds(model, detector, tmp_path, form):
    scene, area = write_scene(tmp_path / "a.tif", PORT.pixels), western_half(tmp_path, form)
    everything = detector(scene)
    west = everything.corners.mean(1)[:, 0] < 320
    assert 0 < west.sum() < len(west)
    for option, expected in (("within", west), ("exclude", ~west)):
        found = hullspot.Detector(model, threads=1, min_score=MIN_SCORE, **{option: area})(scene)
        np.testing.assert_allclose(found.xyxy, everything[expected].xyxy, atol=0.5)


def test_a_ring_of_lines_counts_after_any_number_of_polygons(model, detector, tmp_path):
    scene, area = write_scene(tmp_path / "a.tif", PORT.pixels), western_half(tmp_path, "lines")
    document = json.loads(area.read_text())
    document["features"][:0] = json.loads(write_area(area, *[ring(0, 0, 1, 1)] * 150).read_text())["features"]
    area.write_text(json.dumps(document))
    found = hullspot.Detector(model, threads=1, min_score=MIN_SCORE, within=area)(scene)
    assert len(found) == (detector(scene).corners.mean(1)[:, 0] < 320).sum() > 0


def test_tiles_that_are_masked_out_are_neither_read_nor_run(model, tmp_path):
    scene = write_scene(tmp_path / "a.tif", np.tile(PORT.pixels[:99], (1, 8, 1)))
    detector = hullspot.Detector(model, scale=1, within=western_half(tmp_path, "shp"))
    with (
        counting_runs(detector) as run,
        mock.patch.object(Stack, "read", autospec=True, side_effect=Stack.read) as read,
    ):
        detector(scene)
        assert (run.call_count, [call.args[1].left for call in read.call_args_list]) == (1, [0])
        elsewhere = write_scene(tmp_path / "b.tif", PORT.pixels, crs="EPSG:32618")
        assert (len(detector(elsewhere)), run.call_count, read.call_count) == (0, 1, 1)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_an_area_on_either_side_of_the_antimeridian(model, detector, tmp_path, crs):
    scene = write_scene(tmp_path / "a.tif", PORT.pixels, crs="EPSG:32660", transform=grid(833_658.56, 0, 1, 1))
    edge, east = {"EPSG:4326": 180, "EPSG:3857": 20_037_508.34}[crs], detector(scene).corners.mean(1)[:, 0] > 320
    for sign, expected in ((-1, east), (1, ~east)):
        area = write_layer(
            tmp_path / f"side{sign + 1}.gpkg", shapely.box(sign * edge, -edge / 3, sign * edge / 9, 1), crs
        )
        assert len(hullspot.Detector(model, threads=1, min_score=MIN_SCORE, within=area)(scene)) == expected.sum() > 0


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda folder: folder / "gone.shp", "No such file"),
        (lambda folder: write_scene(folder / "b.tif", BLANK), "not a vector file"),
        (lambda folder: write_area(folder / "a.geojson"), "no polygon"),
        (lambda folder: write_area(folder / "a.geojson", [105, 1], kind="Point"), "no polygon"),
        (lambda folder: write_area(folder / "a.geojson", [[105, 1], [106, 1]], kind="LineString"), "does not close"),
        (lambda folder: write_area(folder / "a.geojson", ring(0, 104, 2, 106)), "swapped"),
        (lambda folder: write_area(folder / "a.geojson", ring(104, 0, 106, 2), [105, 1]), "damaged"),
        (lambda folder: write_layer(folder / "a.shp", shapely.box(0, 0, 1, 1), None), ".prj"),
    ],
)
def test_an_area_that_marks_nothing_is_refused(model, tmp_path, make, word):
    area = make(tmp_path)
    assert_refused(detect(model, write_scene(tmp_path / "a.tif", BLANK), "--within", area), area.name, word)

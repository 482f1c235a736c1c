"""Finds as map layers."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.warp
import shapely
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.sources.images import open_image
from tests.detecting import detect
from tests.scene_files import (
    BLANK,
    UTM,
    grid,
    ring,
    write_area,
    write_layer,
    write_scene,
)
from tests.scenes.checks import MIN_SCORE, PORT
from tests.support import assert_refused, detections, rectangle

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


def test_a_geopackage_holds_both_parts_of_a_split_box(tmp_path):
    layers = [
        written(tmp_path, rectangle(10, 0, 100, 20, 30), name, crs="EPSG:32660", transform=grid(833_978.56, 0, 1, 1))
        for name in ("f.geojson", "f.gpkg")
    ]
    of_geojson, of_geopackage = (shapely.from_wkb(pyogrio.raw.read(layer)[2][0]) for layer in layers)
    assert (len(of_geopackage.geoms), of_geopackage) == (2, of_geojson)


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


def test_neither_an_area_nor_another_geopackage_is_overwritten(model, tmp_path):
    scene, area = write_scene(tmp_path / "a.tif", BLANK), write_area(tmp_path / "a.geojson", ring(0, 0, 1, 1))
    assert_refused(detect(model, scene, "--exclude", area, "-o", area), "overwritten")
    project = write_layer(tmp_path / "project.gpkg", shapely.box(0, 0, 1, 1), UTM, layer="berths")
    assert_refused(detect(model, scene, "-o", project), "berths")

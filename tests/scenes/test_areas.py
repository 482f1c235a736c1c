"""--within and --exclude."""

import json
from unittest import mock

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely

import hullspot
from hullspot.runtime.scenes.stack import Stack
from tests.detecting import detect
from tests.scene_files import BLANK, UTM, grid, ring, write_area, write_layer, write_scene
from tests.scenes.checks import MIN_SCORE, PORT, counting_runs
from tests.support import assert_refused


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
        (
            lambda folder: write_area(folder / "a.geojson", ring(0, 0, 1, 1), ring("104", 0, 106, 2)),
            "id 1 has no shape",
        ),
        (lambda folder: write_layer(folder / "a.shp", shapely.box(0, 0, 1, 1), None), ".prj"),
    ],
)
def test_an_area_that_marks_nothing_is_refused(model, tmp_path, make, word):
    area = make(tmp_path)
    assert_refused(detect(model, write_scene(tmp_path / "a.tif", BLANK), "--within", area), area.name, word)


def test_a_text_file_is_parsed_once_for_all_scenes(model, tmp_path):
    detector = hullspot.Detector(model, within=western_half(tmp_path, "geojson"))
    (tmp_path / "a.geojson").unlink()
    assert len(detector(write_scene(tmp_path / "a.tif", PORT.pixels)))


def test_names_in_another_encoding_are_refused(model, tmp_path):
    area = write_area(tmp_path / "a.geojson", ring(0, 0, 1, 1))
    area.write_text(area.read_text().replace("{", '{"name": "Malmö", ', 1), "cp1252")
    assert_refused(detect(model, write_scene(tmp_path / "a.tif", BLANK), "--exclude", area), "UTF-8")

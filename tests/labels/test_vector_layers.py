import shutil

import pytest

from benches import label_formats as tools
from hullspot import HullspotError
from hullspot.labels.reading import read_labels
from tests.labels.shots import SHOTS, assert_are_the_shots
from tests.support import edited


def test_a_corner_that_was_clicked_twice_counts_once(root):
    def click_twice(document):
        for index, feature in enumerate(document["features"]):
            (ring,) = feature["geometry"]["coordinates"]
            ring.insert(index, ring[index])

    path = tools.geojson(root, SHOTS)
    edited(path, path, click_twice)
    assert_are_the_shots(read_labels(path, root / "images"), True)


def test_a_label_over_several_scenes_needs_its_source(root):
    path = tools.geojson(root, {"a": SHOTS["a"][:1]})
    shutil.copy(root / "images/a.tif", root / "images/a-june.tif")
    with pytest.raises(HullspotError, match=r"feature 1: it overlaps several scenes .* 'source'"):
        read_labels(path, root / "images")
    for source, stem in (("C:\\scenes\\A-june.tif", "a-june"), ("a", "a")):
        edited(path, path, lambda document, source=source: document["features"][0]["properties"].update(source=source))
        assert [image.path.stem for image, _ in read_labels(path, root / "images").examples()] == [stem]
    with pytest.raises(HullspotError, match="its source, 'a', is none of"):
        read_labels(path, root / "images/a-june.tif")


def test_the_class_field_is_named_or_asked_for(root):
    path = tools.geojson(root, SHOTS)
    path.write_text(path.read_text().replace('"class"', '"Vessel_type"'))
    with pytest.raises(HullspotError, match="--class-field: it has vessel_type"):
        read_labels(path, root / "images")
    assert_are_the_shots(read_labels(path, root / "images", class_field="vessel_type"), True)


def test_a_shapefile_without_its_prj_is_refused(root):
    (path := tools.shapefile(root, SHOTS)).with_suffix(".prj").unlink()
    with pytest.raises(HullspotError, match=r"no coordinate system.*\.prj"):
        read_labels(path, root / "images")

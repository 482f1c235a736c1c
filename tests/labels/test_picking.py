import pytest

from benches import label_formats as tools
from benches.label_formats import Box
from hullspot import HullspotError
from hullspot.labels.reading import read_labels
from hullspot.labels.shots.backgrounds import list_backgrounds
from hullspot.labels.shots.picking import with_classes, with_shots
from tests.labels.shots import SHOTS


def test_classes_and_shots_are_picked_from_a_larger_set(root):
    many = {stem: [Box(name, 20 * i + 20, 50, 10, 8) for i in range(9) for name in tools.NAMES] for stem in SHOTS}
    ships = with_classes(read_labels(tools.coco(root, many)), "SHIP")
    three, five = ({label for _, label in with_shots(ships, count, 1, False).examples()} for count in (3, 5))
    assert (len(three), len(five), three < five, {label.name for label in five}) == (3, 5, True, {"ship"})
    (image,) = with_shots(ships, 1, 0, exhaustive=True).images
    assert sorted(label.ignored for label in image.labels) == [False] + [True] * 8
    with pytest.raises(HullspotError, match=r"no box of 'tug'\. Its classes are: ship"):
        with_classes(ships, ["ship, tug"])


def test_an_example_that_is_not_picked_is_still_spared_in_a_background_box(root):
    boxes = [Box("ship", 100, 50, 10, 8), Box("ship", 200, 50, 10, 8), Box("background", 150, 50, 200, 80)]
    (image,) = with_shots(read_labels(tools.dota(root, {"a": boxes})), 1, 0, exhaustive=False).images
    assert sorted(label.ignored for label in image.labels) == [False, True]


def test_background_images_spare_the_boxes_of_new_and_earlier_classes(root):
    tugs = read_labels(tools.voc(root, {"b": [Box("tug", 50, 50, 20, 10)]}))
    others = tools.dota(root, {"a": [*SHOTS["a"][:2], Box("Tug", 50, 50, 20, 10)]}) / "a.txt"
    (image,) = list_backgrounds([others], None, tugs, ["Ship"], None)
    assert [(label.name, label.ignored) for label in image.labels] == [("ship", True), ("Tug", True)]

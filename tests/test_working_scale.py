"""The scale that `teach` and `train` pick from the sizes of the boxes."""

import pytest

import hullspot
from hullspot.train.data.scale import working_scale


@pytest.mark.parametrize(("lengths", "scale"), [([30, 40, 50], 1), ([7, 10, 14], 2.8), ([200] * 3, 0.51), ([3], 4)])
def test_the_working_scale_follows_the_shots(lengths, scale):
    assert working_scale({"ship": lengths}) == scale


def test_the_working_scale_suits_every_class_or_the_classes_are_named():
    assert working_scale({"tanker": [150] * 6, "boat": [14] * 5}) == 1.1
    assert working_scale({"ship": [6] * 4 + [15] * 4 + [160] * 2}) == 1.6
    assert working_scale({"boat": [30] * 100, "tanker": [600] * 5}) == 0.37
    with pytest.raises(hullspot.HullspotError, match=r"'buoy'.*'port'"):
        working_scale({"port": [900], "buoy": [8]})

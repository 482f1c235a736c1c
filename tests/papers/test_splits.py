"""The papers' divisions into base and novel classes."""

from pathlib import Path

import numpy as np
import pytest

import hullspot
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.train.papers.splits import base_classes, keeping


def one_of_each(names):
    image = LabelledImage(Path("a.png"), tuple(Label(name, np.array([0, 0, 9, 9])) for name in names))
    return Labels(Path("labels.json"), (image,), tuple(dict.fromkeys(names)))


@pytest.mark.parametrize(
    ("split", "names", "kept"),
    [
        ("nwpu", ("Tennis_Court", "ship", "baseball diamond"), ("ship",)),
        ("dior", ("baseballfield", "trainstation", "dam", "windmill"), ("dam",)),
        ("hrsc2016", ("ship", "warcraft", "Medical ship", "Perry class frigate"), ("Perry class frigate",)),
    ],
)
def test_a_split_turns_its_novel_classes_into_ignored_regions(split, names, kept):
    whole = one_of_each(names)
    part = keeping(whole, base_classes([whole], split))
    assert part.classes == kept
    assert [label.ignored for label in part.images[0].labels] == [name not in kept for name in names]


@pytest.mark.parametrize(("names", "words"), [(("100000007", "ship"), "none of the novel"), (("airplane",), "no base")])
def test_a_split_that_does_not_fit_the_labels_is_refused(names, words):
    with pytest.raises(hullspot.HullspotError, match=words):
        base_classes([one_of_each(names)], "nwpu")


def test_hrsc2016_keeps_its_ten_commonest_base_classes():
    names = ["Medical ship", *(f"type {count}" for count in range(1, 14) for _ in range(count))]
    assert base_classes([one_of_each(names)], "hrsc2016") == {f"type {count}" for count in range(4, 14)}

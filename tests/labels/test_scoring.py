import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hullspot.core.geometry import bounds
from hullspot.labels.labels import Label
from hullspot.labels.scoring.tally import Tally
from tests.support import detections, rectangle


def label(corners, name="ship", **flags):
    return Label(name, bounds(corners), corners, **flags)


def score(labels, found, oriented=False):
    tally = Tally(oriented)
    tally.add(labels, found)
    return tally.scores()["ship"]


def test_both_integrations_match_a_curve_worked_by_hand():
    a, b, c, nothing = (rectangle(100 * i, 0, 40, 20) for i in range(4))
    # Hit, duplicate, false, hit: precision is 1 up to recall 1/3, and 1/2 up to 2/3.
    result = score([label(a), label(b), label(c)], detections([a, a, nothing, b], [0.9, 0.8, 0.7, 0.6]))
    assert result.ap50 == pytest.approx(1 / 3 + 1 / 6)
    assert result.ap50_11point == pytest.approx((4 + 3 / 2) / 11)


def test_a_crossed_hull_is_a_hit_upright_and_a_miss_oriented():
    truth, found = [label(rectangle(0, 0, 100, 10, 45))], detections([rectangle(0, 0, 100, 10, 135)], [0.9])
    assert (score(truth, found).ap50, score(truth, found, oriented=True).ap50) == (1, 0)


def test_finds_in_a_crowd_count_for_nothing():
    ship, crowd = rectangle(0, 0, 40, 20), rectangle(300, 0, 200, 200)
    found = detections([rectangle(300, 0, 20, 10), ship], [0.9, 0.5])
    assert score([label(ship, "Ship "), label(crowd, ignored=True)], found).ap50 == 1
    assert score([label(ship)], found).ap50 == 0.5


def test_scores_agree_with_pycocotools():
    rng, tally, truths, results = np.random.default_rng(0), Tally(), [], []

    def entry(image, corners):
        x, y, right, bottom = bounds(corners)
        return {"image_id": image, "category_id": 1, "bbox": [x, y, right - x, bottom - y], "area": 1, "iscrowd": 0}

    for image in range(60):
        ships = [rectangle(150 * i, 0, *rng.uniform(20, 60, 2)) for i in range(8)]
        found = detections([ship + rng.normal(0, 4, 2) for ship in ships[:7] + ships[:2]], rng.random(9))
        tally.add(list(map(label, ships)), found)
        truths += [entry(image, ship) | {"id": 8 * image + i + 1} for i, ship in enumerate(ships)]
        results += [entry(image, box) | {"score": s} for box, s in zip(found.corners, found.scores, strict=True)]
    truth = COCO()
    images = [{"id": image} for image in range(60)]
    truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": truths}
    truth.createIndex()
    peer = COCOeval(truth, truth.loadRes(results), "bbox")
    peer.evaluate()
    peer.accumulate()
    peer.summarize()
    ours = tally.scores()["ship"]
    assert (ours.ap50_95, ours.ap50) == pytest.approx(peer.stats[:2], abs=0.006)  # It samples the curve at 101 points.


def test_a_find_counts_only_against_the_labels_and_crowds_of_its_class():
    ship, crowd, tally = rectangle(0, 0, 40, 20), rectangle(300, 0, 200, 200), Tally()
    found = detections([ship, rectangle(300, 0, 20, 10), ship], [0.9, 0.8, 0.7], [1, 0, 0], ("ship", "tug"))
    tally.add([label(ship), label(rectangle(0, 90, 40, 20), "tug"), label(crowd, "tug", ignored=True)], found)
    assert {name: one.ap50 for name, one in tally.scores().items()} == {"ship": 0.5, "tug": 0}


@pytest.mark.parametrize("degrees", [0, 30])
@pytest.mark.parametrize(("slide", "levels"), [(0, 10), (0.2, 4), (0.33, 1), (0.34, 0)])
def test_a_hull_that_slid_along_itself_is_a_hit_up_to_its_iou(degrees, slide, levels):
    """The IoU is (1 - slide) / (1 + slide)."""
    hull = rectangle(0, 0, 100, 10, degrees)
    found = detections([hull + slide * (hull[1] - hull[0])], [0.9])
    assert score([label(hull)], found, oriented=True).ap50_95 == pytest.approx(levels / 10)

"""The tracker, on finds whose true ids are known, and the estimate of the camera's motion."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hullspot.core.metadata import ClassInfo, ModelInfo
from hullspot.demo.harbour import Harbour
from hullspot.runtime.sources.frame import ArrayRaster
from hullspot.runtime.tracking.camera import Camera
from hullspot.runtime.tracking.tracker import Tracker
from hullspot.train.data.warps import similarity, warp
from tests.support import detections, rectangle

NAMES = ("tanker", "ferry")
STILL = np.eye(2, 3)


class Scene:
    def __init__(self):
        info = ModelInfo(tuple(ClassInfo(name, 0.5, True, (10, 100)) for name in NAMES), 1.0)
        self.tracker, self.index = Tracker(info, np.array([0.5, 0.5])), -1

    def see(self, boxes, scores=None, class_ids=None, motion=STILL, steps=1):
        self.index += steps
        found = detections(boxes, scores or np.linspace(0.9, 0.8, len(boxes)), class_ids, NAMES)
        return self.tracker.update(found, self.index, motion, (5000, 5000))


def ids_by_place(found):
    return found.track_ids[np.lexsort(found.corners.mean(1).round(-1).T)].tolist()


def test_an_id_lasts_through_a_second_of_misses():
    scene = Scene()
    seen = [scene.see([] if 20 <= i < 50 else [rectangle(100 + 4 * i, 100, 60, 10)]).tracks for i in range(60)]
    assert seen == [[1]] * 20 + [[]] * 30 + [[1]] * 10


def test_hulls_abreast_at_45_degrees_keep_their_ids():
    scene, rng = Scene(), np.random.default_rng(0)
    for i in range(60):
        lanes = [lane for lane in rng.permutation(3) if i < 3 or rng.random() > 0.25] if i else [0, 1, 2]
        places = [rng.normal(200 + 3 * i + 10 * lane * np.array([1, -1]), 0.7) for lane in lanes]
        found = scene.see([rectangle(*place, 100, 12, 45) for place in places])
        x, y = found.corners.mean(1).T
        assert found.tracks == (np.round((x - y) / 20) + 1).tolist()


def test_boats_that_cross_and_outrun_their_own_length_keep_their_ids():
    scene = Scene()
    for i in range(30):
        found = scene.see([rectangle(100 + 13 * i, 300, 12, 4), rectangle(295, 105 + 13 * i, 12, 4, 90)])
        assert found.tracks == [1, 2]


def test_ids_hold_over_dropped_frames_and_a_jerk_of_the_camera():
    scene, row = Scene(), np.array([rectangle(300 + 70 * k, 300, 50, 10) for k in range(4)])
    for i in range(5):
        scene.see(row + np.array([2 * i, 0]))
    jerk = np.array([[1, 0, 70], [0, 1, 0]])
    assert scene.see(row + np.array([2 * 24 + 70, 0]), motion=jerk, steps=20).tracks == [1, 2, 3, 4]


def test_class_and_score_settle_over_the_track():
    scene, hull = Scene(), [rectangle(100, 100, 60, 10)]
    for score, class_id in [(0.6, 1), (0.8, 0), (0.7, 0), (0.8, 0), (0.9, 1)]:
        found = scene.see(hull, [score], [class_id])
    assert (found.names, found.tracks, found.scores[0]) == (["tanker"], [1], pytest.approx(0.76))
    assert scene.tracker.counts() == {"tanker": 1}


def test_a_weak_find_continues_a_track_for_a_while_and_starts_none():
    scene, hull, wave = Scene(), rectangle(100, 100, 60, 10), rectangle(400, 100, 60, 10)
    seen = [scene.see([hull, wave], [0.8 if i < 5 else 0.3, 0.3]) for i in range(40)]
    assert [found.tracks for found in seen[:8]] == [[1]] * 8
    assert (seen[7].scores[0], len(seen[-1])) == (pytest.approx(0.8), 0)


def test_a_flicker_is_not_counted_and_hours_of_traffic_leave_nothing_behind():
    scene, remembered = Scene(), []
    for i in range(1500):
        ship = i // 5
        passing = rectangle(200 + 200 * (ship % 20), 200 + 200 * (ship // 20), 30, 8)
        scene.see([passing, rectangle(100 + 90 * (i % 50), 4500, 9, 9)])
        remembered.append(len(scene.tracker))
    assert scene.tracker.counts() == {"tanker": 300}
    assert max(remembered[1000:]) <= max(remembered[:300]) < 45


def test_two_thousand_boats_keep_their_ids():
    scene = Scene()
    fleet = np.array([rectangle(50 + 30 * (k % 50), 50 + 30 * (k // 50), 14, 5, 7 * k) for k in range(2000)])
    first = ids_by_place(scene.see(fleet))
    assert ids_by_place(scene.see(fleet[::-1] + 2)) == first


places = st.tuples(st.floats(0, 300), st.floats(0, 300), st.floats(0, 90), st.floats(0, 30), st.floats(0, 180))


@settings(max_examples=40)
@given(st.lists(st.tuples(st.lists(places, max_size=5), st.integers(1, 500)), max_size=8))
def test_every_strong_find_gets_an_id_of_its_own(frames):
    scene = Scene()
    for boxes, steps in frames:
        found = scene.see([rectangle(*box) for box in boxes], steps=steps)
        assert len(set(found.tracks) - {0}) == len(found) == len(boxes)


def sea_with_three_hulls():
    sea = np.full((640, 640, 3), 60, np.uint8)
    for x, y in [(260, 250), (400, 330), (300, 380)]:
        cv2.fillConvexPoly(sea, rectangle(x, y, 50, 10, x).astype(np.int32), (220, 220, 220))
    return sea


@pytest.mark.parametrize(
    ("ground", "shift", "zoom", "degrees"),
    [("harbour", (3, -2), 1, 0), ("harbour", (90, 40), 1, 0), ("harbour", (5, 0), 1.03, 2), ("sea", (40, -25), 1, 0)],
)
def test_the_camera_s_motion_is_measured_under_burnt_in_text(ground, shift, zoom, degrees):
    pixels, camera = Harbour(3).pixels if ground == "harbour" else sea_with_three_hulls(), Camera()
    middle, centre = np.array([320, 320]), np.array([200, 150])
    views = similarity(middle, centre, 1, 0), similarity(middle, centre + shift, zoom, np.radians(degrees))
    for view in views:
        frame = warp(pixels, view, (400, 300))
        if ground == "harbour":
            cv2.putText(frame, "CAM 1  ALT 120 m  12:00:00", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        motion = camera.move(ArrayRaster(frame))
    points = np.array([[200, 230, 1], [450, 400, 1]]).T
    assert motion @ np.vstack([views[0] @ points, [1, 1]]) == pytest.approx(views[1] @ points, abs=1.5)

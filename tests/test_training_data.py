"""Labels must stay on their pixels through every crop and paste."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from hullspot.core.box_code import decode_boxes
from hullspot.core.geometry import bounds, fill
from hullspot.train.data.crops import cut_crop, random_crop
from hullspot.train.data.objects import IGNORED, Objects
from hullspot.train.data.pasting import cut_out, is_clear, paste
from hullspot.train.data.scenes import Scene
from hullspot.train.data.targets import make_batch
from hullspot.train.losses import detection_loss
from tests.support import iou_matrix, rectangle

HULL = rectangle(150, 120, 60, 16, 30)
STILL = np.eye(2, 3)


def scene(shaped=True, class_id=0, known=None):
    pixels = np.zeros((256, 300, 3), np.uint8)
    fill(pixels, HULL, 255, 255, 255)
    return Scene(pixels, Objects.single(class_id, bounds(HULL), HULL if shaped else None), known)


def painted_box(pixels):
    points = np.argwhere(pixels.max(2) > pixels.max() / 2)[:, ::-1]
    return np.concatenate([points.min(0), points.max(0) + 1])


@given(st.integers(0, 10_000), st.booleans())
def test_a_crop_keeps_the_box_tight(seed, shaped):
    crop = random_crop(scene(shaped), bounds(HULL), 160, (0.6, 1.5), np.random.default_rng(seed))
    box, painted = crop.objects.xyxy[0], np.array(painted_box(crop.pixels))
    if box.min() >= 0 and box.max() <= 160:
        np.testing.assert_allclose(box, painted, atol=3)
    else:  # What is left of a slanting hull at the crop's edge does not fill its box.
        assert ((painted - box) * (1, 1, -1, -1)).min() > -3


@given(st.integers(0, 10_000))
def test_pasted_objects_lie_under_their_labels(seed):
    crop, source = cut_crop(Scene(np.zeros((160, 160, 3), np.uint8), Objects.concatenate([])), STILL, 160), scene()
    paste(crop, cut_out(source.pixels, source.objects, 2), (0.6, 1.2), np.random.default_rng(seed))
    labelled = np.zeros((160, 160), np.uint8)
    for corners in crop.objects.corners:
        fill(labelled, corners, 1)
    bright = crop.pixels.max(2) > 100
    assert (bright & (labelled > 0)).sum() / (bright | (labelled > 0)).sum() > 0.8


def test_a_mirrored_object_is_not_pasted_over_another():
    mirrored = scene().objects.moved(np.array([[-1.0, 0, 300], [0, 1, 0]]))
    assert not is_clear(scene().objects, mirrored.corners[0])


def test_an_object_that_is_mostly_out_of_view_is_no_example():
    assert scene().objects.seen_in(300, 256).class_ids.tolist() == [0]
    assert scene().objects.seen_in(140, 256).class_ids.tolist() == [IGNORED]


def test_targets_peak_at_the_centre_and_decode_to_the_label():
    batch = make_batch([cut_crop(scene(), STILL, 256)], torch.device("cpu"))
    row, column = np.unravel_index(int(batch.heat[0].argmax()), (32, 32))
    assert np.abs(np.array([column, row]) * 8 + 4 - (150, 120)).max() < 8
    assert iou_matrix(decode_boxes(batch.code.numpy())[1], HULL[None])[0, 0] > 0.99


def test_what_is_not_known_to_be_background_gets_no_gradient():
    def gradient(source):
        logits = torch.zeros(1, 1, 32, 32, requires_grad=True)
        batch = make_batch([cut_crop(source, STILL, 256)], torch.device("cpu"))
        detection_loss(logits, torch.zeros(1, 9, 32, 32), batch).backward()
        return logits.grad[0, 0]

    assert gradient(scene())[2, 2] > 0
    assert gradient(scene(known=np.zeros((1, 1), np.uint8)))[2, 2] == 0
    assert gradient(scene(class_id=IGNORED))[15, 18] == 0

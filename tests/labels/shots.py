"""The shots that the tests write in every format, and the check that they were read."""

import numpy as np

from benches.label_formats import Box
from tests.support import iou_matrix

SHOTS = {
    "a": [Box("ship", 100, 120.5, 80, 12, 30), Box("storage tank", 300.5, 200, 25, 24), Box("ship", 400, 90, 60, 10)],
    "b": [Box("ship", 10, 300, 90, 14, 160)],  # It reaches outside the image.
}


def replace_in(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")


def assert_are_the_shots(labels, oriented, shots=SHOTS):
    assert [image.path.stem for image in labels.images] == list(shots)
    assert labels.classes == tuple(dict.fromkeys(box.name for box in shots["a"]))
    for image, boxes in zip(labels.images, shots.values(), strict=True):
        image.open()
        for label, box in zip(image.labels, boxes, strict=True):
            assert (label.name, label.oriented) == (box.name, oriented and box.name == shots["a"][0].name)
            assert label.oriented == (label.outline is not None)
            np.testing.assert_allclose(label.xyxy, box.xyxy, atol=0.02)
            if label.oriented:
                assert iou_matrix(label.corners[None].astype(float), np.array([box.corners]))[0, 0] > 0.995

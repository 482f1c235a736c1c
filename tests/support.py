"""What several test files use."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx

from hullspot.core.detections import Detections
from hullspot.core.geometry import areas, bounds, corners_of_rectangles, shared_area, shared_upright_area


def cli(*arguments, cwd=None, env=None, module="hullspot"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), check=False)


def assert_refused(result, *words):
    """One clear message, and a non-zero exit."""
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.count("error:") == 1, result.stderr
    for word in words:
        assert str(word) in result.stderr


def rectangle(x, y, length, breadth, degrees=0.0):
    return corners_of_rectangles(
        np.array([[x, y]], float), np.array([[length, breadth]], float), np.radians([degrees])
    )[0]


def detections(corners, scores, class_ids=None, classes=("ship",)):
    corners = np.array(corners, float).reshape(-1, 4, 2)
    class_ids = np.zeros(len(corners), int) if class_ids is None else np.array(class_ids)
    return Detections(bounds(corners), corners, np.array(scores, float), class_ids, classes)


def iou_matrix(a, b):
    """Intersection over union of convex polygons: [N, points, 2] and [M, points, 2] -> [N, M]."""
    shared = shared_upright_area(bounds(a)[:, None], bounds(b)).astype(np.float64)
    for i, j in zip(*np.nonzero(shared), strict=True):
        shared[i, j] = shared_area(a[i], b[j])
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-12)


def recall(ships, found):
    return (iou_matrix(ships, found.corners).max(1, initial=0) > 0.5).mean()


def edited(source, target, change):
    """Copy a JSON file, with `change` applied to its content."""
    document = json.loads(source.read_text())
    change(document)
    target.write_text(json.dumps(document))
    return target


def with_metadata(model, target, change):
    graph = onnx.load(model)
    fields = json.loads(graph.metadata_props[0].value)
    change(fields)
    graph.metadata_props[0].value = json.dumps(fields)
    onnx.save(graph, target)
    return target


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]

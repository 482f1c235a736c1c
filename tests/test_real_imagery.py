"""Checks on the benchmark imagery. They skip without HULLSPOT_DATA."""

import json
import subprocess
import sys

import pytest

import hullspot
from tests.support import cli


@pytest.mark.parametrize(("task", "oriented"), [("sar", False), ("ship_types", True)])
def test_eval_agrees_with_the_independent_scorer(data, tmp_path, task, oriented):
    model = hullspot.teach(data / f"tasks/{task}/shots_k5_d0.json", tmp_path / "m.onnx", data, quick=True).model
    labels = data / f"tasks/{task}/val.json"
    images = [data / image["file_name"] for image in json.loads(labels.read_text())["images"]]
    cli("detect", model, *images, "--min-score", 0.001, "-o", tmp_path / "f.jsonl")
    scorer = [sys.executable, data.parent / "score.py", labels, tmp_path / "f.jsonl", *["--oriented"] * oriented]
    theirs = json.loads(subprocess.check_output(scorer))
    ours = json.loads(cli("eval", model, labels, "--images", data, "--json").stdout)
    ours = ours["oriented"] if oriented else ours
    assert ours["ap50"] > 0.1
    assert (ours["ap50"], ours["ap50_11point"]) == pytest.approx((theirs["ap"], theirs["ap07"]), abs=0.001)

from fractions import Fraction

import pytest

import hullspot
from benches.clips import write_clip
from tests.footage import flight


@pytest.fixture(scope="module")
def detector(model):
    return hullspot.Detector(model)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "pan.mp4", flight()[0], Fraction(30000, 1001))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

import pytest

import hullspot
from tests.scene_files import deep, write_scene
from tests.scenes.checks import MIN_SCORE, PORT, pixels_of


@pytest.fixture(scope="module")
def detector(model):
    return hullspot.Detector(model, threads=1, min_score=MIN_SCORE)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The harbour's pixels, as they come from a plain 11-bit scene."""
    return pixels_of(write_scene(tmp_path_factory.mktemp("reference") / "a.tif", deep(PORT.pixels)))

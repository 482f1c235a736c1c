"""The harbour that most scenes show, and what is read and found in them."""

from contextlib import contextmanager
from unittest import mock

from hullspot.runtime.backends.choice import BACKENDS
from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image
from hullspot.runtime.sources.reading import Reading
from tests.scene_files import harbour
from tests.support import recall

PORT = harbour(30)
MIN_SCORE = 0.4  # A ship near the taught threshold would come and go with rounding.


def pixels_of(source, **reading):
    return read_all(open_image(source, Reading(**reading)).raster).astype(int)


def assert_finds(ships, found):
    """The ships are among the best finds."""
    assert recall(ships, found[: len(ships) + 2]) > 0.7


@contextmanager
def counting_runs(detector):
    backend = BACKENDS[detector.backend][1]
    with mock.patch.object(backend, "run", autospec=True, side_effect=backend.run) as run:
        yield run

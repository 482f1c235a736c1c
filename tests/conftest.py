import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import hullspot
from hullspot.demo.harbour import Harbour
from hullspot.demo.run import write_harbours

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SLOW_FILES = ("test_train.py", "test_workflows.py", "test_precise.py", "test_teach.py", "test_commands.py")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The hub's downloads stay where they are."""
    shared = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    os.environ.setdefault("HF_HOME", str(shared / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def harbours(tmp_path_factory):
    """A folder with shots.json, which labels five ships among others, and unseen.json, which labels all."""
    folder = tmp_path_factory.mktemp("harbours")
    write_harbours(folder, "shots", [Harbour(seed) for seed in (10, 11, 12)], (2, 2, 1))
    write_harbours(folder, "unseen", [Harbour(seed) for seed in range(20, 26)])
    return folder


@pytest.fixture(scope="session")
def taught(harbours):
    return hullspot.teach(harbours / "shots.json", harbours / "ships.onnx", quick=True)


@pytest.fixture(scope="session")
def model(taught):
    return taught.model


@pytest.fixture(scope="session")
def data():
    if "HULLSPOT_DATA" not in os.environ:
        pytest.skip("HULLSPOT_DATA does not name the benchmark imagery")
    return Path(os.environ["HULLSPOT_DATA"])


@pytest.fixture(scope="session")
def published_weights():
    """Skips on a machine that cannot get the backbone and the teacher. In CI that is a failure."""
    from hullspot.train import teacher
    from hullspot.train.model import mobilenet
    from hullspot.train.pretrained import load_pretrained

    try:
        for part in (teacher, mobilenet):
            load_pretrained(part.REPOSITORY)
    except hullspot.HullspotError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))

"""These tests need a GPU. They take nothing from the folder above, so `make gpu` needs few packages."""

import pytest

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import find_gpu


@pytest.fixture(scope="package", autouse=True)
def gpu():
    try:
        return find_gpu()
    except HullspotError as error:
        pytest.skip(str(error))

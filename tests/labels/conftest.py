import pytest

from benches import label_formats as tools
from tests.labels.shots import SHOTS


@pytest.fixture
def root(tmp_path):
    tools.write_scenes(tmp_path / "images", list(SHOTS))
    return tmp_path

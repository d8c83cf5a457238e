import pytest

from tests.builds.repos import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my répo")

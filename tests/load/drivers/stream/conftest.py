import contextlib

import pytest

from tests.load.drivers.stream.stores import Stores


@pytest.fixture
def stores(tmp_path):
    with contextlib.closing(Stores(tmp_path)) as started:
        yield started

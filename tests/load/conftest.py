import pytest

from tests.load.rig import Rig
from tests.load.servers import Server


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture
def serve():
    servers = []

    def start(*args, **options):
        servers.append(Server(*args, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()

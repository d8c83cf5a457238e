import os
import sys
from contextlib import closing

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.hosts import Lab  # noqa: E402
from tests.servers import Server  # noqa: E402
from tests.stores import Docker, Podman  # noqa: E402
from tests.support import Cli  # noqa: E402
from tests.warm_start import WarmStarter  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"], "/usr/sbin"]),
}
os.environ.pop("GITHUB_STEP_SUMMARY", None)


@pytest.fixture(scope="session", autouse=True)
def warm_starts():
    Cli.warm = WarmStarter()
    yield
    Cli.warm.close()


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def podman():
    with closing(Podman()) as store:
        yield store


@pytest.fixture(scope="session")
def docker():
    with closing(Docker()) as store:
        yield store


@pytest.fixture(scope="session")
def lab(tmp_path_factory, podman):
    """Three hosts, whose podman has the same store as the fixture's."""
    with closing(Lab(3, tmp_path_factory.getbasetemp(), podman.env)) as made:
        yield made


@pytest.fixture
def serve():
    servers = []

    def start(*args, **options):
        servers.append(Server(*args, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()

import os
import subprocess
from contextlib import closing

import pytest

from runner.process.ports import Ports
from tests.load.control.cluster.deployment import Deployment
from tests.load.control.cluster.network import Network, end
from tests.load.control.cluster.witness import Witness
from tests.support import need


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    """Makes a Deployment for `tls` or `tcp`, which lasts as long as the module's tests."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("only root can make network namespaces")
    need("ip", "ss", "nginx")
    networks = []

    def make(protocol):
        networks.append(network := Network(tmp_path_factory.mktemp("network")))
        network.open()
        return Deployment(network, protocol)

    yield make
    for network in networks:
        network.close()


@pytest.fixture
def witness(tmp_path, ports):
    """On loopback."""
    need("nginx")
    (folder := tmp_path / "nginx").mkdir()
    witness = Witness(folder, f"127.0.0.1:{ports.take()}")
    process = subprocess.Popen(witness.command, start_new_session=True)
    try:
        witness.wait()
        yield witness
    finally:
        end(process)


@pytest.fixture(scope="module")
def ports():
    with closing(Ports()) as ports:
        yield ports

"""Hosts in network namespaces, on a bridge that is in a namespace too. Nothing leads from there to another network."""

import os
import secrets
import signal
import subprocess
from contextlib import suppress

from tests.support import RUNNER, Cli


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


def end(process):
    """A process that was started in its own session, and its group."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Host:
    def __init__(self, network, name, address):
        self.name, self.address = name, address
        self.namespace = f"{network.prefix}-{name}"
        self.enter = ["ip", "netns", "exec", self.namespace]
        self._network = network

    def start(self, name, *argv, env=None):
        with (self._network.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [*self.enter, *map(str, argv)],
                stdout=log,
                stderr=log,
                cwd=self._network.folder,
                env=os.environ | (env or {}),
                start_new_session=True,
            )
        self._network.processes.append(process)
        return process

    def listening(self):
        """Every `address:port` that accepts connections."""
        lines = subprocess.check_output([*self.enter, "ss", "-Hltn"], text=True).splitlines()
        return [line.split()[3] for line in lines]

    def isolate(self, state):
        """The bridge silently drops what two isolated hosts send each other. Both still reach the rest."""
        ip("-n", self._network.hub, "link", "set", "dev", self.name, "type", "bridge_slave", "isolated", state)


class Network:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = f"runner-test-{secrets.token_hex(3)}"
        self.hub = f"{self.prefix}-hub"
        self.processes = []
        self._namespaces = []

    def open(self):
        self._add(self.hub)
        ip("-n", self.hub, "link", "add", "name", "bridge0", "up", "type", "bridge")

    def host(self, name):
        host = Host(self, name, f"10.213.0.{len(self._namespaces)}")
        self._add(host.namespace)
        peer = ("peer", "name", "eth0", "netns", host.namespace)
        ip("-n", self.hub, "link", "add", "name", name, "up", "master", "bridge0", "type", "veth", *peer)
        ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            ip("-n", host.namespace, "link", "set", "dev", device, "up")
        return host

    def close(self):
        for process in self.processes:
            end(process)
        for namespace in self._namespaces:
            ip("netns", "delete", namespace)

    def _add(self, namespace):
        ip("netns", "add", namespace)
        self._namespaces.append(namespace)


class HostCli(Cli):
    """The `runner` command on one of the hosts."""

    warm = None  # A copy would run on this host.

    def __init__(self, folder, host):
        super().__init__(folder)
        self._host = host

    def start(self, *args, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*self._host.enter, *RUNNER, *map(str, args)]
        return subprocess.Popen(argv, env=os.environ | (env or {}), text=True, cwd=self.folder, **pipes)

"""Real stream stores on loopback, each with its own account of what it holds."""

import asyncio
import contextlib
import json
import signal
import socket
import subprocess
import sys
import urllib.request

import redis
from prometheus_client.parser import text_string_to_metric_families

from runner.load.drivers.stream.store import Store
from runner.process.ports import Ports
from runner.process.tree import Tree
from tests.support import ROOT, eventually, need

STAR = ROOT / "scenarios/nova/standin/star.py"
KINDS = ("star", "redis", "nats")


def fetch(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read().decode()


class Server:
    def __init__(self, folder, command, addr, *ports):
        self.folder, self.command, self.addr, self.ports = folder, list(map(str, command)), addr, ports
        self.process = None

    def start(self):
        with (self.folder / f"{self.ports[0]}.log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        return self

    def ready(self):
        def listening():
            assert self.process.poll() is None, (self.folder / f"{self.ports[0]}.log").read_text()
            with contextlib.suppress(OSError):
                for port in self.ports:
                    socket.create_connection(("127.0.0.1", port)).close()
                return True

        eventually(listening)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        eventually(lambda: Tree.at(self.process.pid).stopped)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Star(Server):
    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(self.ports[1], "/metrics"))
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        assert samples, name
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def records(self):
        return self.metric("star_records_total")

    def streams(self):
        return self.metric("star_streams")


class Redis(Server):
    @property
    def client(self):
        return redis.Redis("127.0.0.1", self.ports[0])

    def records(self):
        with self.client as client:
            return sum(client.xlen(key) for key in client.scan_iter())

    def streams(self):
        with self.client as client:
            return client.dbsize()


class Nats(Server):
    def state(self):
        return json.loads(fetch(self.ports[1], "/jsz"))

    def records(self):
        return self.state()["messages"]

    def streams(self):
        return self.state()["streams"]


class Stores:
    """Starts servers, and ends them all at `close`."""

    def __init__(self, folder):
        self.folder, self.ports, self.servers = folder, Ports(), []

    def stars(self, count, *options):
        ports = [(self.ports.take(), self.ports.take()) for _ in range(count)]
        everyone = ",".join(f"127.0.0.1:{port}" for port, _ in ports)
        stars = []
        for port, metrics in ports:
            addr = f"127.0.0.1:{port}"
            flags = ["--listen", addr, "--metrics", f"127.0.0.1:{metrics}", "--stars", everyone, *options]
            stars.append(self._started(Star(self.folder, [sys.executable, STAR, *flags], addr, port, metrics)))
        return [star.ready() for star in stars]

    def star(self, *options):
        return self.stars(1, *options)[0]

    def redis(self, *options):
        need("redis-server")
        port = self.ports.take()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
        return self._started(Redis(self.folder, command, f"redis://127.0.0.1:{port}", port)).ready()

    def nats(self, *options, jetstream=True):
        need("nats-server")
        port, monitor = self.ports.take(), self.ports.take()
        command = ["nats-server", "-a", "127.0.0.1", "-p", port, "-m", monitor, *options]
        command += ["-js", "-sd", self.folder / str(port)] * jetstream
        return self._started(Nats(self.folder, command, f"nats://127.0.0.1:{port}", port, monitor)).ready()

    def nats_pair(self, *, jetstream=True):
        routes = [f"nats://127.0.0.1:{self.ports.take()}" for _ in range(2)]
        cluster = ("--cluster_name", "test", "--routes", ",".join(routes))
        return [self.nats("--name", f"n{n}", "--cluster", routes[n], *cluster, jetstream=jetstream) for n in range(2)]

    def moto(self):
        port = self.ports.take()
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
        return self._started(Server(self.folder, command, f"http://127.0.0.1:{port}", port)).ready()

    def close(self):
        for server in self.servers:
            server.kill()
        self.ports.close()

    def _started(self, server):
        self.servers.append(server.start())
        return server


class Relay:
    """A link to a store that can lose what the store says, or pause after each piece of it."""

    def __init__(self, store, pause_s=0):
        self.store, self.pause_s, self.deaf, self.writers = store, pause_s, False, []

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.connected, "127.0.0.1", 0)
        self.addr = f"127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.server.close()
        self.cut()

    def cut(self):
        self.deaf = False
        while self.writers:
            self.writers.pop().transport.abort()

    async def connected(self, reader, writer):
        async def copy(source, sink, replies):
            while data := await source.read(65536):
                if not (replies and self.deaf):
                    sink.write(data)
                if replies and self.pause_s:
                    await asyncio.sleep(self.pause_s)
            sink.close()

        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.store.ports[0])
            self.writers += [writer, far_writer]
            await asyncio.gather(copy(reader, far_writer, False), copy(far_reader, writer, True))


def store_at(addr, budget_s=30, **keys):
    return Store.read({"addr": addr, **keys}, ROOT, budget_s)


async def everything(backend, stream):
    found, position = [], 0
    while records := await backend.read(stream, position, 1000):
        found += [data for _, _, data in records]
        position = records[-1][0] + 1
    return found

"""The proxy's own process, between real sockets."""

import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner.process.ports import Ports
from runner.services import relay
from runner.services.link import Shaping


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(2**16):
            self.request.sendall(data)


class Link:
    def __init__(self, port, control):
        self.port, self.control = port, control.makefile("rw")
        assert self.control.readline()

    def shape(self, **shaping):
        print(json.dumps(vars(Shaping(**shaping))), file=self.control, flush=True)
        assert self.control.readline()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def echo(self, data):
        """What comes back after sending `data` and closing that direction, and how long it took."""
        start = time.monotonic()
        with self.connect() as client, ThreadPoolExecutor(1) as thread:
            back = thread.submit(client.makefile("rb").read)
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            return back.result(), time.monotonic() - start


@pytest.fixture
def link():
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    ports, (ours, theirs) = Ports(), socket.socketpair()
    port = ports.take()
    command = [sys.executable, "-P", relay.__file__, port, *server.server_address]
    process = subprocess.Popen(["bash", "-c", 'exec "$@" 3<&0', "-", *map(str, command)], stdin=theirs)
    yield Link(port, ours)
    process.kill()
    process.wait()
    server.shutdown()
    server.server_close()
    ports.close()


@pytest.mark.parametrize("shaping", [{}, {"delay_s": 0.02, "jitter_s": 0.02}])
def test_bytes_arrive_whole_and_in_order(link, shaping):
    link.shape(**shaping)
    data = os.urandom(8 * 2**20)
    assert link.echo(data)[0] == data


def test_a_delay_is_added_each_way_and_is_paid_once_for_any_amount(link):
    link.shape(delay_s=1)
    back, took_s = link.echo(bytes(32 * 2**20))
    assert len(back) == 32 * 2**20
    assert 2 <= took_s < 30  # a buffer of 1 MiB would take a minute


def test_connections_share_the_bandwidth(link):
    link.shape(bytes_per_s=400_000)
    start = time.monotonic()
    with ThreadPoolExecutor(2) as threads:
        assert [len(back) for back, _ in threads.map(link.echo, [bytes(200_000)] * 2)] == [200_000] * 2
    assert time.monotonic() - start >= 1


def test_a_reset_breaks_old_and_new_connections_until_it_is_healed(link):
    with link.connect() as old:
        old.sendall(b"a")
        assert old.recv(1) == b"a"
        link.shape(cut="reset")
        with pytest.raises(ConnectionResetError):
            old.recv(1)
    with pytest.raises(ConnectionResetError), link.connect() as new:
        new.recv(1)
    link.shape()
    assert link.echo(b"b")[0] == b"b"


def test_a_silent_cut_holds_bytes_until_it_is_healed(link):
    with link.connect() as old:
        old.sendall(b"a")
        assert old.recv(1) == b"a"
        link.shape(cut="silent")
        with link.connect() as new:
            for client in (old, new):
                client.sendall(b"b")
                client.settimeout(0.2)
                with pytest.raises(TimeoutError):
                    client.recv(1)
                client.settimeout(60)
            link.shape()
            assert (old.recv(1), new.recv(1)) == (b"b", b"b")

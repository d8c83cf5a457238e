"""Ports for services: free, outside the ephemeral range, and not promised to anyone else on this machine."""

from __future__ import annotations

import errno
import itertools
import random
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from runner.results.failures import SetupFailure

FIRST = 12_000
BLOCK = 16
_LISTENING = "0A"


def is_free(port: int) -> bool:
    """Whether a server could take `port` now. Connections that linger after a close do not count."""
    return _binds(port, socket.SOCK_STREAM, reuse=True) and _binds(port, socket.SOCK_DGRAM)


def is_served(port: int) -> bool:
    """Whether something on this machine accepts connections at `port`."""
    with socket.socket() as trial:
        trial.settimeout(0.1)
        return trial.connect_ex(("127.0.0.1", port)) == 0


def listeners(process: int | str = "self") -> list[tuple[str, int]]:
    """The addresses and TCP ports that are listened on in a process's network."""
    found = []
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        with suppress(OSError), open(f"/proc/{process}/net/{table}") as file:
            rows = (line.split() for line in itertools.islice(file, 1, None))
            # They come first, and there may be a great many connections after them.
            for row in itertools.takewhile(lambda row: row[3] == _LISTENING, rows):
                address, port = row[1].split(":")
                words = [int(address[start : start + 8], 16) for start in range(0, len(address), 8)]
                found.append((socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words)), int(port, 16)))
    return found


def claim_for(port: int) -> str:
    """The abstract socket that stands for the block of this port."""
    return f"\0runner-ports-{port - (port - FIRST) % BLOCK}"


def _binds(port: int, kind: socket.SocketKind, *, reuse: bool = False) -> bool:
    with socket.socket(socket.AF_INET, kind) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        try:
            trial.bind(("", port))
        except OSError:
            return False
    return True


def _blocks() -> list[int]:
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    every = range(FIRST, 2**16, BLOCK)
    # On a machine tuned to make every port ephemeral, any is as good as another.
    return [first for first in every if first + BLOCK <= low or first > high] or list(every)


class Ports:
    """Leases ports until `close`.

    A port stays unbound until its service starts, so being free proves little. Each block is therefore claimed by
    binding an abstract socket named after it, which one process alone can hold and which dies with its holder.
    """

    def __init__(self) -> None:
        self._claims: list[socket.socket] = []
        self._free = self._search()

    def take(self) -> int:
        for port in self._free:
            return port
        raise SetupFailure(f"no port from {FIRST} up is free outside the ephemeral range: run less at once")

    def close(self) -> None:
        while self._claims:
            self._claims.pop().close()

    def _search(self) -> Iterator[int]:
        blocks = _blocks()
        start = random.SystemRandom().randrange(len(blocks))
        for first in blocks[start:] + blocks[:start]:
            if self._claim(first):
                for port in range(first, first + BLOCK):
                    if _binds(port, socket.SOCK_STREAM) and _binds(port, socket.SOCK_DGRAM):
                        yield port

    def _claim(self, first: int) -> bool:
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(claim_for(first))
        except OSError as error:
            claim.close()
            if error.errno == errno.EADDRINUSE:
                return False
            raise
        self._claims.append(claim)
        return True

"""The program that lets a run with its own network reach the servers on the machine's loopback.

It stays on the machine's network. For each TCP port that is served there it listens on the same port of the run's
loopback, and for no other, so a connection is refused in the run when it would be on the machine.

It writes a byte to descriptor 3 once it listens. The run's namespaces follow, and its argument is their number.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress

import uvloop

from runner.process import namespaces, ports
from runner.services.relay import End, Relay

LOOK_EVERY_S = 0.25
_WILDCARDS = {"0.0.0.0": ["127.0.0.1"], "::": ["127.0.0.1", "::1"]}

Endpoint = tuple[str, int]


class SocketsInside:
    """A socket belongs to the network in which it was made, so a child goes there and makes them."""

    def __init__(self, descriptors: Sequence[int]) -> None:
        self._child, parent = socket.socketpair()
        if os.fork() == 0:
            try:
                self._child.close()
                os.close(3)
                for descriptor in descriptors:
                    namespaces.join(descriptor)
                while family := parent.recv(1):
                    with socket.socket(family[0]) as made:
                        socket.send_fds(parent, [b"+"], [made.fileno()])
            finally:
                os._exit(0)
        parent.close()

    def new(self, family: socket.AddressFamily) -> socket.socket:
        self._child.send(bytes([family]))
        (descriptor,) = socket.recv_fds(self._child, 1, 1)[1]
        return socket.socket(fileno=descriptor)


def _served() -> set[Endpoint]:
    """The loopback addresses at which the machine accepts connections."""
    found = set()
    for host, port in ports.listeners():
        for each in _WILDCARDS.get(host, [host]):
            if each == "::1" or each.startswith("127."):
                found.add((each, port))
    return found


async def _listen(inside: SocketsInside, host: str, port: int) -> asyncio.Server:
    with inside.new(socket.AF_UNIX) as claim:
        claim.bind(ports.claim_for(port))  # fails if the run has promised this port to a service
    listener = inside.new(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        listener.bind((host, port))
        relay = Relay((host, port))
        return await asyncio.get_running_loop().create_server(lambda: End(relay), sock=listener, backlog=4096)
    except OSError:
        listener.close()
        raise


async def _follow(inside: SocketsInside, servers: dict[Endpoint, asyncio.Server]) -> None:
    wanted = _served()
    for endpoint in servers.keys() - wanted:
        servers.pop(endpoint).close()
    for endpoint in wanted - servers.keys():
        with suppress(OSError):  # the run's own use of a port comes first
            servers[endpoint] = await _listen(inside, *endpoint)


async def _mirror(inside: SocketsInside) -> None:
    servers: dict[Endpoint, asyncio.Server] = {}
    await _follow(inside, servers)
    os.write(3, b"+")
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        await _follow(inside, servers)


if __name__ == "__main__":
    uvloop.run(_mirror(SocketsInside(range(4, 4 + int(sys.argv[1])))))

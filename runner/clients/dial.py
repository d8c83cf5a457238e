"""A TCP connection to whichever of a name's addresses answers first ("happy eyeballs", RFC 8305).

uvloop's `create_connection` tries them one after the other, so an address that drops packets holds up the rest.
"""

import asyncio
import socket
from asyncio.staggered import staggered_race
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

HEAD_START_S = 0.2  # of each address over the next, as in curl

Address = tuple[socket.AddressFamily, tuple[str | int | bytes, ...]]


async def dial(host: str, port: int, preferred: str | None = None) -> tuple[socket.socket, str]:
    """A connected socket, and the address that it reached. `preferred` is tried first. Raises OSError."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = _alternating([(each[0], each[4]) for each in found])
    addresses.sort(key=lambda address: address[1][0] != preferred)
    connected: list[socket.socket] = []
    winner: socket.socket | None = None
    attempts = [partial(_attempt, address, connected) for address in addresses]
    try:
        winner, index, errors = await staggered_race(attempts, HEAD_START_S)
    finally:
        for sock in connected:
            if sock is not winner:  # a second that connected in the same instant
                sock.close()
    if winner is None or index is None:
        # A name with an IPv6 address, on a machine without IPv6, has not run out of sockets.
        failures = [error for error in errors if error]
        raise next((error for error in failures if isinstance(error, ConnectionError)), failures[-1])
    return winner, str(addresses[index][1][0])


def _alternating(addresses: Sequence[Address]) -> list[Address]:
    """IPv6 and IPv4 in turn, since it is mostly a whole family that is broken."""
    first = [address for address in addresses if address[0] == addresses[0][0]]
    others = [address for address in addresses if address not in first]
    return [address for pair in zip_longest(first, others) for address in pair if address]


async def _attempt(address: Address, connected: list[socket.socket]) -> socket.socket:
    sock = socket.socket(address[0], socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(sock, address[1])
    except BaseException:
        sock.close()
        raise
    connected.append(sock)
    return sock

"""A proxy's program: `relay.py PORT HOST PORT`.

It takes a shaping per line on descriptor 3, and answers each with the number of connections so far.
"""

import asyncio
import ipaddress
import json
import random
import socket
import struct
import sys
import time
from collections import deque
from typing import cast

import uvloop

HELD_BYTES = 256 * 2**20  # under way in one direction of one connection: 1 GiB/s at a delay of 250 ms
SLACK_BYTES = 2**16
SLICE_S = 0.005  # under a bandwidth, bytes arrive in pieces of this long


class Relay:
    def __init__(self, upstream: tuple[str, int]) -> None:
        self.upstream = upstream
        self._address: str | None = None  # the last of a name's addresses that answered
        self._dial = None
        try:
            ipaddress.ip_address(upstream[0])
        except ValueError:
            from runner.clients.dial import dial  # only for a name, since the package is slow to import

            self._dial = dial
        self.delay_s = self.jitter_s = 0.0
        self.bytes_per_s: float | None = None
        self.cut: str | None = None
        self.plain = True
        self.connections = 0
        self.ends: set[End] = set()
        self.busy_until = [0.0, 0.0]  # the link's two directions, which all connections share

    async def connect(self, end: "End") -> None:
        loop = asyncio.get_running_loop()
        if self._dial:
            sock, self._address = await self._dial(*self.upstream, preferred=self._address)
            await loop.create_connection(lambda: end, sock=sock)
        else:
            await loop.create_connection(lambda: end, *self.upstream)

    def shape(self, shaping: dict[str, object]) -> None:
        vars(self).update(shaping)
        self.plain = not any(shaping.values())
        self.busy_until = [0.0, 0.0]
        for end in list(self.ends):
            if self.cut == "reset":
                end.reset()
            else:
                end.reconsider()

    @property
    def room(self) -> float:
        if self.cut:
            return 0
        if self.bytes_per_s:
            return SLACK_BYTES + self.bytes_per_s * (self.delay_s + self.jitter_s)
        return HELD_BYTES


class End(asyncio.Protocol):
    """One socket of a connection, with what it has read and the other has yet to be sent.

    In `queue`, empty bytes are an orderly end and None is a reset. Both wait their turn like any bytes.
    """

    def __init__(self, relay: Relay, other: "End | None" = None) -> None:
        self.relay, self.direction = relay, int(other is not None)
        self.other: End = other or End(relay, self)
        self.transport: asyncio.Transport | None = None
        self.queue: deque[tuple[float, bytes | None]] = deque()
        self.held = 0
        self.blocked = self.finished = self.lost = False
        self._timer: asyncio.TimerHandle | None = None
        self._dialling: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.relay.ends.add(self)
        self.relay.connections += self.direction == 0
        if self.relay.cut == "reset":
            self.reset()
        else:
            self.reconsider()
            self.other.pump()

    def data_received(self, data: bytes) -> None:
        if self.relay.plain and not self.queue and self.other.open:
            assert self.other.transport
            self.other.transport.write(data)
        else:
            self._hold(data)

    def eof_received(self) -> bool:
        self._hold(b"")
        return True

    def connection_lost(self, error: Exception | None) -> None:
        self.lost = True
        self.other.queue.clear()
        self._hold(None)

    def pause_writing(self) -> None:
        self.blocked = True
        self.other.pump()

    def resume_writing(self) -> None:
        self.blocked = False
        self.other.pump()

    @property
    def open(self) -> bool:
        return self.transport is not None and not self.transport.is_closing()

    def reset(self) -> None:
        if self.transport and self.open:
            self.transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            self.transport.abort()

    def reconsider(self) -> None:
        """The shaping is new. Bytes that the old one held back are due no later than the new one says."""
        latest = time.monotonic() + self.relay.delay_s + self.relay.jitter_s
        if not self.relay.bytes_per_s:
            self.queue = deque((min(due, latest), data) for due, data in self.queue)
        if self.direction == 0 and not self._dialling and not self.relay.cut:
            self._dialling = asyncio.ensure_future(self._dial())
        self.pump()

    def pump(self) -> None:
        """Pass on what is due, and read only while there is room."""
        if self._timer:
            self._timer.cancel()
        other = self.other
        while self.queue and self.relay.cut != "silent" and other.transport:
            due, data = self.queue[0]
            if (left := due - time.monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(max(left, 0.001), self.pump)
                break
            self.queue.popleft()
            self._pass(data)
        if self.lost and (other.lost or not (self.queue and other.transport)):
            self.relay.ends.discard(self)
        elif self.transport and self.open:
            if other.blocked or self.held > (self.relay.room if other.transport else SLACK_BYTES):
                self.transport.pause_reading()
            elif not self.finished and not (self.queue and not self.queue[-1][1]):
                self.transport.resume_reading()

    def _pass(self, data: bytes | None) -> None:
        other = self.other
        self.held -= len(data or b"")
        if not (other.transport and other.open):
            return
        if data:
            other.transport.write(data)
        elif data is None and not self.finished:
            other.reset()
        else:
            self.finished = True
            if data is None or other.finished:
                other.transport.close()
                if self.transport:
                    self.transport.close()
            else:
                other.transport.write_eof()

    def _hold(self, data: bytes | None) -> None:
        relay, now = self.relay, time.monotonic()
        delay_s = relay.delay_s + random.uniform(-relay.jitter_s, relay.jitter_s)
        self.held += len(data or b"")
        if data and relay.bytes_per_s:
            size = max(1, int(relay.bytes_per_s * SLICE_S))
            for piece in (data[start : start + size] for start in range(0, len(data), size)):
                sent = max(relay.busy_until[self.direction], now) + len(piece) / relay.bytes_per_s
                relay.busy_until[self.direction] = sent
                self.queue.append((sent + delay_s, piece))
        else:
            self.queue.append((now + delay_s, data))
        self.pump()

    async def _dial(self) -> None:
        try:
            await self.relay.connect(self.other)
        except OSError:
            self.reset()


async def main(port: int, upstream: tuple[str, int]) -> None:
    relay = Relay(upstream)
    await asyncio.get_running_loop().create_server(lambda: End(relay), "127.0.0.1", port, backlog=4096)
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=3))
    writer.write(b"listening\n")
    async for line in reader:
        relay.shape(json.loads(line))
        writer.write(b"%d\n" % relay.connections)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), (sys.argv[2], int(sys.argv[3]))))

"""Reading a WebSocket that is flooded with small frames.

picows doubles its buffer whenever a read fills it, and takes all the frames of a read in one go. Megabytes of small
ones would hold up every timer and every other socket for seconds.

This is not for TLS, where the transport may keep what it has read to itself after a pause. It reads 256 KiB in a turn.
"""

import asyncio
from typing import cast

FLOOD_FRAMES = 200  # like the last one, waiting in the same read
TURN_BYTES = 1 << 14


class ReadInTurns(asyncio.BufferedProtocol):
    """It stands between a transport and its protocol, which then gets about TURN_BYTES in each turn of the loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._protocol = cast(asyncio.BufferedProtocol, transport.get_protocol())
        self._left = TURN_BYTES

    def get_buffer(self, sizehint: int) -> memoryview:
        return memoryview(self._protocol.get_buffer(sizehint))[:TURN_BYTES]

    def buffer_updated(self, nbytes: int) -> None:
        self._protocol.buffer_updated(nbytes)
        self._left -= nbytes
        if self._left <= 0 and not self._transport.is_closing():
            self._left = TURN_BYTES
            self._transport.pause_reading()
            asyncio.get_running_loop().call_soon(self._read_on)

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def _read_on(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

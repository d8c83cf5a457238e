"""Messages between the runner and an agent: a JSON object and some bytes, each way, with a heartbeat.

Threads do the reading and the writing, so that a busy event loop at either end is not taken for a lost host.
"""

from __future__ import annotations

import asyncio
import json
import os
import queue
import select
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

BEAT_S = 1.0
CHUNK_BYTES = 2**18
MAX_FRAME_BYTES = 2**26
_SIZES = struct.Struct("!II")
_BEAT = _SIZES.pack(0, 0)

Message = dict[str, Any]


class Wire:
    """`on_end` is told once why nothing more will come. Both callbacks run in the event loop, in order.

    The descriptors become its own, and must differ.
    """

    def __init__(
        self,
        incoming: int,
        outgoing: int,
        patience_s: float,
        on_message: Callable[[Message, bytes], None],
        on_end: Callable[[str], None],
    ) -> None:
        self._incoming, self._outgoing, self._patience_s = incoming, outgoing, patience_s
        self._on_message, self._on_end = on_message, on_end
        self._loop = asyncio.get_running_loop()
        self._frames: queue.Queue[bytes | None] = queue.Queue()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read_all, daemon=True).start()

    def send(self, message: Message, data: bytes = b"") -> None:
        text = json.dumps(message).encode()
        self._frames.put(_SIZES.pack(len(text), len(data)) + text + data)

    async def room(self) -> None:
        """Wait before sending much, so that a reply is never far behind."""
        while self._frames.qsize() > 1 and self._writer.is_alive():
            await asyncio.sleep(0.002)

    def close(self, wait_s: float = 0) -> None:
        """What has been sent still goes out, for which this waits at most `wait_s`."""
        self._frames.put(None)
        self._writer.join(wait_s)

    def _write_all(self) -> None:
        with suppress(OSError), open(self._outgoing, "wb") as stream:  # the reader notices a broken connection
            while (frame := self._next_frame()) is not None:
                stream.write(frame)
                stream.flush()

    def _next_frame(self) -> bytes | None:
        try:
            return self._frames.get(timeout=BEAT_S)
        except queue.Empty:
            return _BEAT

    def _read_all(self) -> None:
        with suppress(RuntimeError):  # the loop has been closed
            try:
                while True:
                    text_bytes, data_bytes = _SIZES.unpack(self._read(_SIZES.size))
                    if text_bytes + data_bytes > MAX_FRAME_BYTES:
                        raise ValueError
                    if text_bytes:
                        message = json.loads(self._read(text_bytes))
                        self._loop.call_soon_threadsafe(self._on_message, message, self._read(data_bytes))
            except TimeoutError:
                why = f"it has not answered for {self._patience_s:g} s"
            except OSError:
                why = "the connection was closed"
            except ValueError:
                why = "something else wrote into the connection"
            finally:
                os.close(self._incoming)
            self._loop.call_soon_threadsafe(self._on_end, why)

    def _read(self, count: int) -> bytes:
        found, waiting = bytearray(), select.poll()
        waiting.register(self._incoming, select.POLLIN)
        while len(found) < count:
            if not waiting.poll(1000 * self._patience_s):
                raise TimeoutError
            if not (part := os.read(self._incoming, count - len(found))):
                raise ConnectionResetError
            found += part
        return bytes(found)

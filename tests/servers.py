"""An HTTP server on loopback whose every byte a test chooses, and which remembers what it was asked."""

import asyncio
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from unittest import mock

import uvloop

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes
    at: float
    number: int  # from 0, over all connections


class Server:
    """`answer` is the bytes of every response, or `async answer(seen, writer)`, which may return them.

    With `unix` it listens at that path in place of a port.
    """

    def __init__(self, answer=OK, ssl=None, unix=None):
        self._unix = unix
        self.answer, self.seen, self.connections, self.port = answer, [], 0, 0
        self._ssl, self._tasks = ssl, set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    @property
    def url(self):
        return f"{'https' if self._ssl else 'http'}://127.0.0.1:{self.port}"

    def start(self):
        if self._unix:
            starting = asyncio.start_unix_server(self._serve, self._unix, ssl=self._ssl, backlog=1024)
        else:
            starting = asyncio.start_server(self._serve, "127.0.0.1", self.port, ssl=self._ssl, backlog=1024)
        self._server = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
        self.port = 0 if self._unix else self._server.sockets[0].getsockname()[1]

    def stop(self):
        async def stop():
            self._server.close()
            await asyncio.sleep(0.01)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve(self, reader, writer):
        self.connections += 1
        self._tasks.add(task := asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
                method, target, _ = line.split(" ")
                headers = {name.lower(): value for name, _, value in (each.partition(": ") for each in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.seen.append(seen := Seen(method, target, headers, body, time.monotonic(), len(self.seen)))
                if response := (await self.answer(seen, writer) if callable(self.answer) else self.answer):
                    writer.write(response)
        self._tasks.discard(task)
        writer.close()


@contextmanager
def behind_a_silent_address(port):
    """In uvloop, a name for 127.0.0.2, where the port drops packets since its queue is full, and then 127.0.0.1."""

    async def getaddrinfo(loop, host, port, **options):
        addresses = ("127.0.0.2", "127.0.0.1") if host == "localhost" else (host,)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in addresses]

    with (
        socket.create_server(("127.0.0.2", port), backlog=0),
        socket.create_connection(("127.0.0.2", port)),
        mock.patch.object(uvloop.Loop, "getaddrinfo", getaddrinfo),
    ):
        yield f"localhost:{port}"


def after(seconds, response=OK):
    async def answer(seen, writer):
        await asyncio.sleep(seconds)
        return response

    return answer


def in_pieces(*pieces, gap=0.01, close=False):
    async def answer(seen, writer):
        for piece in pieces:
            await asyncio.sleep(gap)
            writer.write(piece)
        if close:
            writer.close()

    return answer


def queueing(service_s):
    """One request at a time, each for `service_s`, by a clock that a late wake-up does not set back."""
    free_at = 0.0

    async def answer(seen, writer):
        nonlocal free_at
        free_at = max(free_at, seen.at) + service_s
        await asyncio.sleep(free_at - time.monotonic())
        return OK

    return answer

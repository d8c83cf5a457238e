"""What a user would write to reach the HTTP system: two operations, and a stream backend."""

import asyncio
import http.client
from contextlib import closing, suppress


def blocking_write(op, port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("PUT", "/", b"x")
        return connection.getresponse().status == 200


async def write(op, port):
    await _request(port, "PUT", b"x")


def timed_write(op, port):
    """It keeps its failures to itself, so only `by_name` and `measures` can tell."""
    with suppress(Exception):
        with op.timed("write"):
            if not blocking_write(op, port):
                raise RuntimeError("refused")
        op.measure("written", 1)


class Log:
    """One stream, of which the system keeps each record as a line of hex digits."""

    def __init__(self, port):
        self.port = int(port)

    async def create(self, name, storage_class):
        await _request(self.port, "POST")

    async def append(self, stream, records):
        for record in records:
            await _request(self.port, "PUT", record)

    async def read(self, stream, position, limit):
        lines = (await _request(self.port, "GET")).decode().splitlines()
        return [(n, 0, bytes.fromhex(line)) for n, line in enumerate(lines)][position : position + limit]

    async def subscribe(self, stream, position):
        yield await self.read(stream, position, 100)

    async def delete(self, stream):
        """The system ends with the test."""


async def _request(port, method, body=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(f"{method} / HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head = (await reader.readuntil(b"\r\n\r\n")).split()
        if head[1] != b"200":
            raise RuntimeError(f"status {head[1].decode()}")
        return await reader.readexactly(int(head[-1]))

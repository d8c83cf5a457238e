"""A server with known delays. `GET /N` answers after N ms, and `GET /taken` lists how long those answers truly took."""

import asyncio
import json
import sys
import time
from typing import cast

import uvloop

taken_ms: list[float] = []


def response(body: bytes = b"") -> bytes:
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self.head = cast(asyncio.Transport, transport), b""

    def data_received(self, data: bytes) -> None:
        self.head += data
        if not self.head.endswith(b"\r\n\r\n"):
            return
        path, self.head = self.head.split(b" ", 2)[1][1:], b""
        if path.isdigit():
            asyncio.get_running_loop().call_later(int(path) / 1000, self.answer, time.monotonic())
        else:
            self.transport.write(response(json.dumps(taken_ms).encode() if path == b"taken" else b""))

    def answer(self, asked: float) -> None:
        taken_ms.append((time.monotonic() - asked) * 1000)
        if not self.transport.is_closing():
            self.transport.write(response())


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))

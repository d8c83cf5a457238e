"""How the stand-in's processes talk: JSON lines over loopback TCP, and just enough HTTP for their APIs."""

import asyncio
import itertools
import json
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

HOST = "127.0.0.1"
PROTOCOL = 18
HEARTBEAT_S = 0.25
RETRY_S = 0.1
_MAX_LINE_BYTES = 2**24

Message = dict[str, Any]
Routes = Mapping[str, Callable[[Message], Any]]


class Link:
    """One connection. Iterating gives its messages, and ends when it closes for any reason."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.bytes_in = 0

    def send(self, kind: str, **fields: Any) -> int:
        """The number of bytes written."""
        if self.writer.is_closing():
            return 0
        line = json.dumps({"kind": kind, **fields}, separators=(",", ":")).encode() + b"\n"
        self.writer.write(line)
        return len(line)

    async def line(self) -> bytes:
        """Empty once the link has closed. A killed peer may leave half a line, which is dropped."""
        try:
            line = await self.reader.readuntil()
        except (OSError, asyncio.IncompleteReadError):
            return b""
        self.bytes_in += len(line)
        return line

    async def __aiter__(self) -> AsyncIterator[Message]:
        while line := await self.line():
            yield json.loads(line)

    def close(self) -> None:
        self.writer.close()


async def dial(address: str) -> Link | None:
    host, _, port = address.rpartition(":")
    try:
        return Link(*await asyncio.open_connection(host, int(port), limit=_MAX_LINE_BYTES))
    except OSError:
        return None


async def listen(port: int, serve: Callable[[Link], Awaitable[None]]) -> asyncio.Server:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(asyncio.CancelledError):  # at exit; asyncio would log it as an error
                await serve(Link(reader, writer))
        finally:
            writer.close()

    return await asyncio.start_server(accept, HOST, port, limit=_MAX_LINE_BYTES, backlog=1024)


def address_of(server: asyncio.Server) -> str:
    return f"{HOST}:{server.sockets[0].getsockname()[1]}"


async def answer_http(link: Link, request_line: bytes, routes: Routes) -> None:
    """Answer one request from `routes`, whose keys read `GET /path`."""
    length = 0
    while header := (await link.line()).strip().lower():
        if header.startswith(b"content-length:"):
            length = int(header.partition(b":")[2])
    route = routes.get(request_line.decode().rpartition(" ")[0])
    try:
        body = json.loads(await link.reader.readexactly(length) or b"{}")
        status, reply = ("200 OK", route(body)) if route else ("404 Not Found", {"routes": list(routes)})
    except (KeyError, ValueError) as error:
        status, reply = "400 Bad Request", {"error": repr(error)}
    data = json.dumps(reply).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\nConnection: close"
    link.writer.write(f"{head}\r\n\r\n".encode() + data)


class Uplink:
    """A worker's or gateway's link to the orchestrator, dialled again for as long as the process lives."""

    def __init__(self, address: str, identity: Message) -> None:
        self.address, self.identity = address, identity
        self._link: Link | None = None
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Message | None]] = {}

    @property
    def linked(self) -> bool:
        return self._link is not None

    def send(self, kind: str, **fields: Any) -> None:
        if self._link:
            self._link.send(kind, **fields)

    async def ask(self, kind: str, **fields: Any) -> Message:
        """The reply. The question is put again if the link breaks first."""
        while True:
            if self._link:
                number = next(self._numbers)
                self._asked[number] = asyncio.get_running_loop().create_future()
                self.send(kind, number=number, **fields)
                if reply := await self._asked[number]:
                    return reply
            await asyncio.sleep(RETRY_S)

    async def keep(self, on_view: Callable[[Message], None], on_loss: Callable[[], None]) -> None:
        while True:
            if link := await dial(self.address):
                self._link = link
                link.send("hello", **self.identity)
                async for message in link:
                    if message["kind"] == "view":
                        on_view(message)
                    else:
                        self._settle(message["number"], message)
                self._link = None
                link.close()
                for number in list(self._asked):
                    self._settle(number, None)
                on_loss()
            await asyncio.sleep(RETRY_S)

    def _settle(self, number: int, reply: Message | None) -> None:
        future = self._asked.pop(number)
        if not future.cancelled():
            future.set_result(reply)


async def every(seconds: float, action: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(seconds)
        action()


async def terminated() -> None:
    """Return at SIGTERM or SIGINT."""
    event = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    await event.wait()

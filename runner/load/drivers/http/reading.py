"""A connection that keeps what it reads, and the headers and text of such a reply."""

import asyncio
import re
import zlib
from collections.abc import Callable

from httptools import HttpParserError

from runner.clients.text import decoded
from runner.load.drivers.base import MAX_REPLY_BYTES, TOO_LARGE
from runner.load.drivers.http.connection import Asker, HeadConnection, HttpConnection
from runner.load.drivers.http.response import final_head

ANY_STATUS = frozenset(range(200, 1000))
LAST_BYTES_S = 0.02  # how long a connection waits for the end of a response that is no longer wanted
LARGE_READ_BYTES = 1 << 15  # uvloop would go on to read megabytes, whose messages would hold up every timer

_CHARSET = re.compile(rb"\ncontent-type:[^\n]*?charset=\"?([\w.:-]+)")
_ENCODING = re.compile(rb"\ncontent-encoding:[ \t]*([^\r\n]*)")
_FOLD = re.compile(rb"\r?\n[ \t]+")


class UnreadableBody(Exception):
    """Its arguments are the kind of the error and its example."""


class _Nobody:
    """The Asker of a response that is no longer wanted."""

    sent = 0.0

    def ok(self, size: int, records: int, status: int) -> None:
        pass

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        pass


class ReadingConnection(HeadConnection):
    """Whoever uses it judges the status. Of a body it keeps at most `room` bytes, and one read more.

    `on_part` gets the status after each read that leaves a response's body unfinished.
    """

    __slots__ = ("body", "head", "on_part", "room", "start")

    def __init__(self, idle: list[HttpConnection], keep_alive: bool) -> None:
        super().__init__(idle, ANY_STATUS, keep_alive)
        self._head = False
        self.head: bytes | None = None
        self.start = b""  # what has been read while the head is incomplete
        self.body: list[bytes] = []
        self.room = 0
        self.on_part: Callable[[int], None] | None = None

    def prepare(self, room: int, *, is_head: bool) -> None:
        """Call before each request."""
        self.head, self.start, self.body, self.room = None, b"", [], room
        if is_head or self._head:
            self.expect(is_head)

    def take_reply(self) -> tuple[bytes, bytes]:
        """The head and what was kept of the body."""
        body = b"".join(self.body)
        self.start, self.body = b"", []  # or each sleeping user would hold its last page
        return self.head or b"", body

    def take_part(self, room: int) -> tuple[bytes, bytes]:
        """As `take_reply`, of a response that goes on."""
        self.room = room
        return self.take_reply()

    def let_go(self) -> None:
        """The rest of the response is not wanted. If that is only its end, the connection can be used again."""
        self.op = nobody = _Nobody()
        self.room, self.on_part = -1, lambda status: self.drop()
        asyncio.get_running_loop().call_later(LAST_BYTES_S, self._drop_if_serving, nobody)

    def _drop_if_serving(self, asker: Asker) -> None:
        if self.op is asker:
            self.drop()

    def _incomplete(self, op: Asker, data: bytes) -> None:
        super()._incomplete(op, data)
        if self.on_part and self._start and self._start.status:
            if len(data) > LARGE_READ_BYTES and self.is_open:
                self._transport.pause_reading()
                asyncio.get_running_loop().call_soon(self._read_on)
            self.on_part(self._start.status)

    def _read_on(self) -> None:
        if self.is_open:
            self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        if self.head is None:
            self.start = start = self.start + data
            self.head = final_head(start)
        HttpConnection.data_received(self, data)

    def on_body(self, body: bytes) -> None:
        if self._head:
            raise HttpParserError("a body in the response to HEAD")
        self.size += len(body)
        if self.room >= 0:
            self.body.append(body)
            self.room -= len(body)


def header_lines(head: bytes) -> list[tuple[bytes, bytes]]:
    """Each header's name, in lower case, and its value."""
    lines = (line.partition(b":") for line in _FOLD.sub(b" ", head).split(b"\n")[1:])
    return [(name.strip().lower(), value.strip()) for name, colon, value in lines if colon]


def headers_of(head: bytes) -> dict[str, str]:
    """As a probe has them: a header that is repeated has its values joined."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in header_lines(head):
        name, value = raw_name.decode("latin-1"), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def text_of(body: bytes, lowered_head: bytes) -> str:
    """Raises UnreadableBody."""
    if b"content-encoding" in lowered_head and body and (encoding := _ENCODING.search(lowered_head)):
        body = _decompressed(body, encoding[1].strip().decode("latin-1"))
    if len(body) > MAX_REPLY_BYTES:
        raise UnreadableBody(*TOO_LARGE)
    charset = _CHARSET.search(lowered_head) if b"charset=" in lowered_head else None
    return decoded(body, charset[1].decode() if charset else None)


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding == "identity" or len(body) > MAX_REPLY_BYTES:
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise UnreadableBody("bad_encoding", f"the reply is in {encoding}: ask only for gzip or deflate")
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        whole = stream.decompress(body, MAX_REPLY_BYTES + 1)
    except zlib.error as error:
        raise UnreadableBody("bad_encoding", f"the reply is not in {encoding}: {error}") from None
    if not stream.eof and len(whole) <= MAX_REPLY_BYTES:
        raise UnreadableBody("bad_encoding", f"the reply's {encoding} is cut short")
    return whole

"""One HTTP/1.1 connection, with at most one request on it. Bodies are counted and dropped."""

import asyncio
from contextlib import suppress
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from runner.load.op import Op, kind_of

MAX_HEAD_BYTES = 1 << 20


class Connection(asyncio.Protocol):
    """To send, take it from `idle`, set `op` and `size`, and `write`. It goes back there by itself.

    An operation ends only after the parser has seen all that was read, so that bytes which follow a response are
    never taken for the answer to the next request.
    """

    __slots__ = (
        "_feed", "_idle", "_ok", "_parser", "_reusable", "_reuse", "_start", "_status", "_transport",
        "op", "size", "write",
    )  # fmt: skip

    def __init__(self, idle: list["Connection"], ok: frozenset[int], keep_alive: bool) -> None:
        self.op: Op | None = None
        self.size = 0
        self._idle, self._ok, self._reuse = idle, ok, keep_alive
        self._status = 0  # of a response that is complete
        self._reusable = False
        self._start: Start | None = None  # of a response that takes more than one read
        self._new_parser()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.write = self._transport.write

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def data_received(self, data: bytes) -> None:
        op = self.op
        if op is None:  # such as the 408 with which a server closes an idle connection
            self.drop()
            return
        try:
            self._feed(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self._reusable = False
            if not self._status:
                why = "it switches protocols" if isinstance(error, HttpParserUpgrade) else error
                self._fail(op, "bad_response", f"not HTTP/1.1 ({why}): {data[:60]!r}")
                return
        status = self._status
        if not status:
            self._incomplete(op, data)
            return
        self._status = 0
        self.op = self._start = None
        if self._reusable:
            self._idle.append(self)
        else:
            self.drop()
        if status in self._ok:
            op.ok(self.size)
        else:
            op.fail(f"http_{status}", _example(data))

    def on_message_begin(self) -> None:
        if self._status:
            raise HttpParserError("a second response to one request")

    def on_body(self, body: bytes) -> None:
        self.size += len(body)

    def on_message_complete(self) -> None:
        parser = self._parser
        if (status := parser.get_status_code()) >= 200:
            self._status = status
            self._reusable = parser.should_keep_alive() and self._reuse

    def eof_received(self) -> None:
        self._ended(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._ended(error)
        del self._parser, self._feed  # they refer back to this object

    def drop(self) -> None:
        """Close it, forgetting its operation."""
        self.op = None
        with suppress(ValueError):
            self._idle.remove(self)
        self._transport.abort()

    def _new_parser(self) -> None:
        self._parser = HttpResponseParser(self)
        self._feed = self._parser.feed_data

    def _incomplete(self, op: Op, data: bytes) -> None:
        start = self._start = self._start or Start()
        if not start.status:
            start.feed(data)
            if not start.status and start.size > MAX_HEAD_BYTES:
                self._fail(op, "bad_response", f"the headers are beyond the limit of {MAX_HEAD_BYTES >> 20} MiB")

    def _ended(self, error: Exception | None) -> None:
        op, start = self.op, self._start
        self.drop()
        if op is None:
            return
        if start and start.status and not start.framed and not error:  # the close is what ends this body
            if start.status in self._ok:
                op.ok(self.size)
            else:
                op.fail(f"http_{start.status}")
        elif start:
            op.fail("incomplete_response", "the connection ended in the middle of the response")
        elif error:
            op.fail(kind_of(error), str(error))
        else:
            op.fail("connection_closed", "the server closed the connection without a response")

    def _fail(self, op: Op, kind: str, detail: str) -> None:
        self.drop()
        op.fail(kind, detail)


class HeadConnection(Connection):
    """For loads that may send HEAD, whose response has the headers of a body and no body."""

    __slots__ = ("_head",)

    def expect(self, head: bool) -> None:
        """Call before each request. The parser cannot be told to skip a body, so each response gets a new one."""
        self._head = head
        self._new_parser()

    def on_headers_complete(self) -> None:
        if self._head:
            self.on_message_complete()

    def on_body(self, body: bytes) -> None:
        if self._head:
            raise HttpParserError("a body in the response to HEAD")
        self.size += len(body)


class Start:
    """A second look at a response's head, for how its body ends. Looking at every header would slow all responses."""

    def __init__(self) -> None:
        self.status = self.size = 0
        self.framed = False
        self._parser: HttpResponseParser | None = HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        assert self._parser
        self.size += len(data)
        self._parser.feed_data(data)
        if self.status:
            self._parser = None

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        self.framed |= name == b"content-length" or (name == b"transfer-encoding" and b"chunked" in value.lower())

    def on_headers_complete(self) -> None:
        assert self._parser
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status


def _example(data: bytes) -> str:
    """The status line and the start of the body, as far as the last read has them."""
    head, _, body = data[:4096].partition(b"\r\n\r\n")
    text = head.partition(b"\r\n")[0][9:] + b": " * bool(body) + body[:200] if head.startswith(b"HTTP/") else data[:200]
    return " ".join(text.decode(errors="replace").split())

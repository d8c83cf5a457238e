"""One HTTP/1.1 connection, with at most one request on it. Bodies are counted and dropped."""

import asyncio
import fcntl
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol, cast

from httptools import HttpParserError, HttpParserUpgrade

from runner.load.drivers.http.response import ResponseStart, cut, example, parser_for, unframed, with_one_length
from runner.load.op import kind_of

MAX_HEAD_BYTES = 1 << 20
SENT_AT_ONCE_BYTES = 1 << 16  # an exchange this small is not worth a system call to see what is left of its request
CROSSING_S = 0.25  # a close this soon after a request may have been on its way already, a round trip being shorter

_SIOCOUTQNSD = 0x894B  # Linux: how many bytes a socket has taken and not yet sent
_IDLE_CLOSE = (
    "the server closed a kept-alive connection as the request went out, and it was not sent again; unless the server "
    "was stopping, raise its idle timeout (`keepalive_timeout` in nginx), or set `keep_alive: false`"
)


class Asker(Protocol):
    """Who is told how a request ended: an Op, or a Browser on its behalf."""

    sent: float

    def ok(self, size: int, records: int, status: int) -> None: ...

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None: ...


Quote = Callable[[Any, bytes], str]  # gives the example for an operation and the reply that failed it


def as_it_came(op: Asker, reply: bytes) -> str:
    return example(reply)


class HttpConnection(asyncio.Protocol):
    """To send, take it from `idle`, set `op` and `size`, and `write`. It goes back there by itself.

    An operation ends only after the parser has seen all that was read, so that bytes which follow a response are
    never taken for the answer to the next request. A server may answer before it has the whole request, so the
    operation also lasts until its body is sent or the connection is closed, and what was never sent is not counted.
    """

    __slots__ = (
        "_feed", "_idle", "_ok", "_parser", "_quote", "_reusable", "_reuse", "_start", "_status", "_transport",
        "_unsent", "_used", "_wire", "op", "size", "write",
    )  # fmt: skip

    def __init__(
        self, idle: list["HttpConnection"], ok: frozenset[int], keep_alive: bool, quote: Quote = as_it_came
    ) -> None:
        self.op: Asker | None = None
        self.size = 0
        self._idle, self._ok, self._reuse, self._quote = idle, ok, keep_alive, quote
        self._status = 0  # of a response that is complete
        self._reusable = self._used = False
        self._unsent = 0  # of the request, when that was last looked at
        self._start: ResponseStart | None = None  # of a response that takes more than one read
        self._new_parser()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._wire = cast(asyncio.Transport, transport)
        self.write = self._transport.write

    async def start_tls(self, context: ssl.SSLContext, name: str) -> None:
        """A step of its own, since a TLS transport does not tell what waits in the transport under it."""
        secure = await asyncio.get_running_loop().start_tls(self._wire, self, context, server_hostname=name)
        self._transport = cast(asyncio.Transport, secure)
        self.write = self._transport.write

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def data_received(self, data: bytes) -> None:
        op = self.op
        if op is None:  # such as the 408 with which a server closes an idle connection
            self.drop()
            return
        if self._unsent:  # the response is complete, so this is no part of it
            self._reusable = False
            return
        feed = self._feed  # Python 3.11 calls a local faster than an attribute
        try:
            feed(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self._reusable = False
            if not self._status:
                self._unreadable(op, data, error)
                return
        status = self._status
        if not status:
            self._incomplete(op, data)
            return
        if self.size > SENT_AT_ONCE_BYTES and self._count_unsent():
            if status < 300 and status in self._ok:
                self._finish_sending(op)
                return
            self.size = max(self.size - self._unsent, 0)  # the server has turned it down, and wants no more of it
            self._reusable = False
        self._status = 0
        self._used = True
        start = self._start
        self.op = self._start = None
        if self._reusable:
            self._idle.append(self)
        else:
            self.drop()
        if status in self._ok:
            op.ok(self.size, 1, status)
        else:
            self._turned_down(op, status, start.keep(data) if start else data)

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
        self._parser = parser_for(self)
        self._feed = self._parser.feed_data

    def _count_unsent(self) -> int:
        """A transport that is closing has thrown its buffer away, so then the last count stands."""
        wire = self._wire
        if not wire.is_closing():
            self._unsent, sock = wire.get_write_buffer_size(), wire.get_extra_info("socket")
            if sock.family != socket.AF_UNIX:  # what a Unix socket has taken is with the server already
                self._unsent += int.from_bytes(fcntl.ioctl(sock.fileno(), _SIOCOUTQNSD, bytes(4)), sys.byteorder)
            if self._transport is not wire:
                self._unsent += self._transport.get_write_buffer_size()
        return self._unsent

    def _finish_sending(self, op: Asker) -> None:
        """Nothing tells when the kernel has sent it all. Looking at this pace adds at most 1 ms or 2% to a latency."""
        if self.op is not op:
            return
        if self._count_unsent():
            asyncio.get_running_loop().call_later(max((monotonic() - op.sent) / 50, 0.001), self._finish_sending, op)
            return
        status, self._status = self._status, 0
        self._used = True
        self.op = self._start = None
        if self._reusable:
            self._idle.append(self)
        else:
            self.drop()
        op.ok(self.size, 1, status)

    def _incomplete(self, op: Asker, data: bytes) -> None:
        start = self._start = self._start or ResponseStart()
        if not start.status:
            start.feed(data)
            if not start.status and len(start.data) > MAX_HEAD_BYTES:
                self._fail(op, "bad_response", f"the headers are beyond the limit of {MAX_HEAD_BYTES >> 20} MiB")
        elif start.status not in self._ok:
            start.keep(data)

    def _unreadable(self, op: Asker, data: bytes, error: Exception) -> None:
        """A parser that has failed raises the same error at every later read."""
        start = self._start = self._start or ResponseStart()
        if "Content-Length" in str(error) and not start.status and len(start.data) <= MAX_HEAD_BYTES:
            start.data += data
            mended = with_one_length(bytes(start.data))
            if mended is None:
                return
            if mended != start.data:
                self._start = None
                self._new_parser()
                HttpConnection.data_received(self, mended)
                return
        why = "it switches protocols" if isinstance(error, HttpParserUpgrade) else error
        self._fail(op, "bad_response", f"not HTTP/1.1 ({why}): {cut(data, 60)!r}")

    def _ended(self, error: Exception | None) -> None:
        op, start = self.op, self._start
        if op and self.size > SENT_AT_ONCE_BYTES:
            self.size = max(self.size - self._count_unsent(), 0)
        self.drop()
        if op is None:
            return
        if self._status:  # it had succeeded, and was still being sent
            op.ok(self.size, 1, self._status)
        elif start and start.status and not start.framed and not error:  # the close is what ends this body
            if start.status in self._ok:
                op.ok(self.size, 1, start.status)
            else:
                self._turned_down(op, start.status, bytes(start.data))
        elif start:
            op.fail("incomplete_response", "the connection ended in the middle of the response")
        elif self._used and isinstance(error, ConnectionError | None) and monotonic() - op.sent < CROSSING_S:
            op.fail("idle_connection_closed", _IDLE_CLOSE)
        elif error:
            op.fail(kind_of(error), str(error))
        else:
            op.fail("connection_closed", "the server closed the connection without a response")

    def _turned_down(self, op: Asker, status: int, response: bytes) -> None:
        op.fail(f"http_{status}", self._quote(op, unframed(response)), status=status)

    def _fail(self, op: Asker, kind: str, detail: str) -> None:
        self.drop()
        op.fail(kind, detail)


class HeadConnection(HttpConnection):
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

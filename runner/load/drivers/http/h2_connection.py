"""An HTTP/2 connection that carries a load's requests, and judges whether each response is whole."""

from collections.abc import Callable
from time import monotonic
from typing import Protocol

from runner.load.drivers.http.connection import Asker, Quote
from runner.load.drivers.http.h2_headers import HEADS, NO_TABLE, Head
from runner.load.drivers.http.reading import LARGE_READ_BYTES
from runner.load.drivers.http.response import EXAMPLE_BYTES
from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.connection import STREAM_WINDOW, Http2Connection
from runner.load.drivers.http2.frames import DATA, END_STREAM, HEADERS, WORD
from runner.load.drivers.http2.outflow import SENT_AT_ONCE_BYTES
from runner.load.drivers.http2.stream import Stream
from runner.load.drivers.targets import Targets
from runner.load.op import Op, kind_of

_WITHOUT_A_BODY = (204, 304)


class Carrier(Protocol):
    """Who has an origin's connections, and the requests that wait for one."""

    def fill(self, connection: "MultiplexedConnection") -> None:
        """It may have room for more."""

    def move(self, exchange: "Exchange", detail: str, *, progress: bool) -> None:
        """The server has not processed it, and will not on this connection. With `progress`, it has taken others."""

    def abort(self, exchange: "Exchange") -> None: ...


class Exchange(Stream):
    """A request and its response. `asker` is told how it ended, as on an HTTP/1.1 connection.

    Of a body it keeps at most `room` bytes and one frame more. It keeps the start of one whose status is a failure.
    `on_part` gets the status after each frame that leaves the body unfinished.
    """

    __slots__ = (
        "accepted", "answered", "asker", "block", "carrier", "connection", "first_hop", "head", "is_head", "kept",
        "on_part", "op", "quote", "room", "size", "targets", "turned_away",
    )  # fmt: skip

    carrier: Carrier
    targets: Targets

    def __init__(self, op: Op, asker: Asker, accepted: frozenset[int], quote: Quote) -> None:
        super().__init__()
        self.op, self.asker, self.accepted, self.quote = op, asker, accepted, quote
        self.block, self.is_head = b"", False
        self.size = 0  # the payload before this response
        self.first_hop = True  # and not one that follows a redirect
        self.turned_away = False  # by a connection that took no request at all
        self.connection: MultiplexedConnection | None = None
        self.head: Head | None = None
        self.answered = False  # the response is whole, and the request is still being sent
        self.kept: list[bytes] = []
        self.room = -1
        self.on_part: Callable[[int], None] | None = None

    def take_reply(self) -> tuple[bytes, bytes]:
        """The head and what was kept of the body."""
        head, body = self.head, b"".join(self.kept)
        self.head, self.kept, self.room = None, [], -1
        return head.text if head else b"", body

    def take_part(self, room: int) -> tuple[bytes, bytes]:
        """As `take_reply`, of a response that goes on."""
        body, self.kept, self.room = b"".join(self.kept), [], room
        return self.head.text if self.head else b"", body

    def drop(self) -> None:
        """Give it up."""
        self.carrier.abort(self)

    def let_go(self) -> None:
        """The rest of the response is not wanted."""
        self.drop()


class MultiplexedConnection(Http2Connection[Exchange]):
    """With `once`, it carries one request."""

    advice = "check that the server offers HTTP/2 without TLS, or leave out `version: 2`"

    def __init__(self, carrier: Carrier, *, secure: bool, once: bool) -> None:
        super().__init__()
        if secure:
            self.advice = "check that the server offers HTTP/2, or leave out `version: 2`"
        self._carrier, self._once = carrier, once
        self._heard = monotonic()
        self._gives_way = False
        self._error: Exception | None = None
        self._finishing: dict[int, Exchange] = {}  # those that are `answered`

    @property
    def limit(self) -> int:
        """How many requests it may carry at once."""
        return min(self._max_streams, 1) if self._once else self._max_streams

    @property
    def spare(self) -> int:
        """How many more the server allows. `room` is less while the server does not read."""
        return max(self.limit - len(self._calls), 0)

    def start(self, exchange: Exchange) -> None:
        """Only when there is `room`."""
        exchange.connection = self
        exchange.head = None
        if self._next_stream > 1:
            self._open(exchange, exchange.block)
        else:
            self._open(exchange, NO_TABLE + exchange.block)
            if self._once:
                self._retire()

    def give_up(self, exchange: Exchange) -> None:
        """Cancel its stream. A connection that may be dead takes no more requests, and its other streams go on."""
        if self._calls.get(exchange.stream) is exchange:
            self.cancel(exchange)
        if self._heard < (exchange.op.sent + monotonic()) / 2:  # silent for the second half of the wait, at least
            self._retire()

    def connection_lost(self, exc: Exception | None) -> None:
        self._error = exc
        super().connection_lost(exc)

    def _read(self, data: bytes) -> None:
        self._heard, exchanges = monotonic(), self._calls
        for kind, flags, stream, payload in self._parser.feed(data):
            if kind > HEADERS:
                self._control(kind, flags, stream, payload)
                continue
            exchange = exchanges.get(stream)
            if exchange is None or exchange.answered:
                self._stray(kind, stream, payload)
                self._give_way_after(data)
                continue
            if kind == HEADERS:
                head = HEADS[payload]
                if exchange.head is None and head.status in exchange.accepted and not head.problem:
                    exchange.head = head
                elif problem := _take_unusual(exchange, head, ends=bool(flags & END_STREAM)):
                    self._reject(exchange, problem)
                    continue
            else:
                size = len(payload)
                self._owed += size
                if exchange.head is None:
                    self._reject(exchange, "a body before its headers")
                    continue
                if kind == DATA:
                    exchange.received += size
                    if exchange.room >= 0 and size:
                        exchange.kept.append(payload)
                        exchange.room -= size
                exchange.owed += size
                if exchange.owed > STREAM_WINDOW >> 1 and not flags & END_STREAM:
                    self._send(frames.WINDOW_UPDATE, 0, stream, WORD.pack(exchange.owed))
                    exchange.owed = 0
            if flags & END_STREAM:
                self._end(exchange)
            elif exchange.on_part and exchange.head:
                self._give_way_after(data)
                exchange.on_part(exchange.head.status)

    def _give_way_after(self, data: bytes) -> None:
        """Let timers and other connections have their turn before the next read, if this one was large."""
        if len(data) > LARGE_READ_BYTES and not self._gives_way and not self._transport.is_closing():
            self._gives_way = True
            self._transport.pause_reading()
            self._loop.call_soon(self._read_on)

    def _read_on(self) -> None:
        self._gives_way = False
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def _end(self, exchange: Exchange) -> None:
        """The server has ended the stream, after a final head."""
        assert exchange.head
        status, length, _, _ = exchange.head
        received = exchange.received
        if exchange.is_head or status in _WITHOUT_A_BODY:
            length = 0
        if length != received and length is not None:
            if received > length:
                self._reject(exchange, f"a body of {received} bytes, where {length} were due")
            else:
                self._leave(exchange)
                _fail(exchange, "incomplete_response", f"the body ended after {received} of its {length} bytes")
        elif exchange.unsent is None:
            del self._calls[exchange.stream]
            if self.room:
                self.room += 1
            self._answer(exchange, status)
        elif status < 300 and status in exchange.accepted:  # an upload lasts until it is sent, or the server stops it
            exchange.answered = True
            self._finishing[exchange.stream] = exchange
        else:
            self.cancel(exchange)
            self._answer(exchange, status)

    def _answer(self, exchange: Exchange, status: int) -> None:
        if status not in exchange.accepted:
            head, body = exchange.take_reply()
            exchange.asker.fail(f"http_{status}", exchange.quote(exchange.op, head + body), status=status)
            return
        size, sent = exchange.size + exchange.received - exchange.dropped, len(exchange.body) - exchange.dropped
        if sent > SENT_AT_ONCE_BYTES and self.outflow and not self.failure:
            size -= sent - self.outflow.count(sent)
        exchange.asker.ok(size, 1, status)

    def _reject(self, exchange: Exchange, problem: str) -> None:
        self._forget(exchange)
        self._send(frames.RST_STREAM, 0, exchange.stream, WORD.pack(frames.PROTOCOL_ERROR))
        _fail(exchange, "bad_response", f"not valid HTTP/2: the response has {problem}")

    def _leave(self, exchange: Exchange) -> None:
        if exchange.unsent is None:
            self._forget(exchange)
        else:
            self.cancel(exchange)  # or the stream would stay half open, and count against the server's limit

    def _forget(self, call: Exchange) -> None:
        super()._forget(call)
        self._finishing.pop(call.stream, None)

    def _send_bodies(self) -> None:
        super()._send_bodies()
        if self._finishing:
            self._loop.call_soon(self._end_uploads)

    def _end_uploads(self) -> None:
        for stream in list(self._finishing):
            if (exchange := self._finishing.get(stream)) and exchange.unsent is None:
                self._forget(exchange)
                self._succeeded_early(exchange)
                self._flush_soon()

    def _succeeded_early(self, exchange: Exchange) -> bool:
        """End one that has just been forgotten, if its response was whole."""
        if not (exchange.answered and exchange.head):
            return False
        self._answer(exchange, exchange.head.status)
        return True

    def _refill(self) -> None:
        self._carrier.fill(self)

    def _was_reset(self, call: Exchange, code: int) -> None:
        if self._succeeded_early(call):
            return
        detail = f"the server reset the stream, with {frames.name_of(code)}"
        if call.head:
            _fail(call, "incomplete_response", f"{detail}, in the middle of the response")
        elif code != frames.REFUSED_STREAM:
            _fail(call, "stream_reset", detail)
        elif self._going_away or len(self._calls) >= self._max_streams:  # it crossed a GOAWAY, or a lower limit
            self._carrier.move(call, detail, progress=False)
        else:
            refuse(call, detail)

    def _was_left_out(self, call: Exchange, detail: str, last: int) -> None:
        if call.head is None:
            self._carrier.move(call, detail, progress=last > 0)
        elif not self._succeeded_early(call):  # it was processed, whatever the server says now
            _fail(call, "incomplete_response", f"{detail}, in the middle of the response")

    def _was_lost(self, call: Exchange, failure: str) -> None:
        if self._succeeded_early(call):
            return
        if self.violated:
            _fail(call, "bad_response", failure)
        elif call.head:
            _fail(call, "incomplete_response", f"the connection ended in the middle of the response: {failure}")
        else:
            _fail(call, kind_of(self._error) if self._error else "connection_closed", failure)


def refuse(exchange: Exchange, detail: str) -> None:
    """End one that the server has certainly not processed."""
    exchange.op.never_sent = exchange.first_hop
    exchange.asker.fail("stream_refused", detail, unreachable=True)


def _fail(exchange: Exchange, kind: str, detail: str) -> None:
    exchange.take_reply()
    exchange.asker.fail(kind, detail)


def _take_unusual(exchange: Exchange, head: Head, *, ends: bool) -> str | None:
    """Any block but the head of a success. Gives what is wrong with it."""
    if head.problem:
        return head.problem
    if exchange.head:
        return None if ends and not head.status else "headers after its headers that are no trailers"
    if not head.status:
        return "no status"
    if head.status < 200:
        return f"no status after {head.status}" if ends else None
    exchange.head, exchange.room = head, EXAMPLE_BYTES
    return None

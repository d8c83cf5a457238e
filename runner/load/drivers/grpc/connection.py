"""One HTTP/2 connection that carries unary calls: streams, flow control and the connection's own frames."""

import asyncio
from typing import Protocol, cast

from runner.load.drivers.grpc import frames
from runner.load.drivers.grpc.call import PREFIX, Call, status_of_reset
from runner.load.drivers.grpc.frames import (
    ACK,
    DATA,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    MAX_31,
    SETTING,
    WORD,
    Violation,
    frame,
)
from runner.load.drivers.grpc.headers import Decoder, Encoder, Fields
from runner.load.drivers.grpc.outflow import Outflow

STREAM_WINDOW = 16 << 20  # replies are not stored, so wide windows cost no memory
CONNECTION_WINDOW = 64 << 20
LAST_STREAM = MAX_31

_OURS = {
    frames.TABLE_SIZE: 0,
    frames.ENABLE_PUSH: 0,
    frames.INITIAL_WINDOW: STREAM_WINDOW,
    frames.MAX_HEADER_LIST: frames.MAX_BLOCK_BYTES,
}
_GREETING = (
    frames.PREFACE
    + frame(frames.SETTINGS, 0, 0, b"".join(SETTING.pack(*setting) for setting in _OURS.items()))
    + frame(frames.WINDOW_UPDATE, 0, 0, WORD.pack(CONNECTION_WINDOW - frames.FIRST_WINDOW))
)
_head = frames.HEAD.pack
_prefix = PREFIX.pack


class CallListener(Protocol):
    """Who hears of a connection's calls. Each is reported once, unless it was cancelled, and may start another."""

    def succeeded(self, call: Call, size: int) -> None: ...

    def ended(self, call: Call, status: str, detail: str, *, lost: bool = False) -> None: ...

    def refused(self, call: Call, detail: str) -> None:
        """The server says that it has not processed the call, and will not."""

    def refill(self) -> None:
        """There may be room for more calls."""


class Http2Connection(asyncio.Protocol):
    """`greeted` is set at the server's first SETTINGS or at the end, and `retired` once it takes no more calls."""

    def __init__(self, owner: CallListener, encoder: Encoder) -> None:
        self.room = 0  # for more calls, now
        self.greeted, self.retired, self.closed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.failure: str | None = None
        self.served = False
        self.outflow: Outflow | None = None
        self._owner, self._encoder, self._decoder, self._parser = owner, encoder, Decoder(), frames.Parser()
        self._loop = asyncio.get_running_loop()
        self._calls: dict[int, Call] = {}
        self._sending: dict[int, Call] = {}  # those with something unsent, and a window of their own to send it in
        self._out: list[bytes | memoryview] = []
        self._flush_due = self._bulky = self._paused = False
        self._next_stream = 1
        self._window = self._first_window = frames.FIRST_WINDOW
        self._max_frame = frames.FRAME_BYTES
        self._small = frames.FRAME_BYTES  # the largest request that a new stream can send in one small frame
        self._max_streams = MAX_31
        self._owed = 0  # received bytes for which the server has no new window yet

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        tls = transport.get_extra_info("ssl_object")
        if tls and tls.selected_alpn_protocol() != "h2":
            self.close("the server does not offer HTTP/2 over TLS (ALPN h2)")
        else:
            self._transport.write(_GREETING)

    def connection_lost(self, exc: Exception | None) -> None:
        what = str(exc or "") or "the server closed the connection"
        self.close(what if self.greeted.is_set() else f"{what}; check that it speaks gRPC, and whether it needs `tls`")

    def pause_writing(self) -> None:
        """Calls must wait outside, where a timeout frees them: what is written to a stalled server would pile up."""
        self._paused, self.room = True, 0

    def resume_writing(self) -> None:
        self._paused = False
        self._flush_soon()

    def start(self, call: Call, left_s: float | None = None) -> None:
        """Only when there is `room`."""
        stream = call.stream = self._next_stream
        self._next_stream = stream + 2
        self._calls[stream] = call
        self.room -= 1
        call.connection = self
        call.head = None
        call.received = call.owed = call.dropped = 0
        block, body = self._encoder.usual, call.body
        if not block or call.metadata or left_s is not None:
            block = self._encoder.block(call.metadata, left_s)
        size = len(body)
        if size <= self._small and size <= self._window and len(block) <= self._max_frame and not self._sending:
            self._window -= size
            self._out += (
                _head(len(block) << 8 | HEADERS, END_HEADERS, stream),
                block,
                _head(size << 8, END_STREAM, stream),
                body,
            )
        else:
            self._out += frames.header_frames(stream, block, self._max_frame)
            call.unsent, call.window = memoryview(body), self._first_window
            self._sending[stream] = call
        if stream >= LAST_STREAM:
            self._retire()
        if not self._flush_due:
            self._flush_soon()

    def cancel(self, call: Call) -> None:
        self._forget(call)
        self._send(frames.RST_STREAM, 0, call.stream, WORD.pack(frames.CANCEL))

    def close(self, failure: str, code: int | None = None) -> None:
        """End now, and with it every call. With `code`, the server is told."""
        if self.closed.is_set():
            return
        self.failure = failure
        self._retire()
        self.greeted.set()
        self.closed.set()
        if code is not None and not self._transport.is_closing():
            self._transport.write(frame(frames.GOAWAY, 0, 0, WORD.pack(0) + WORD.pack(code)))
        if self._transport.get_write_buffer_size():
            self._transport.abort()
        else:
            self._transport.close()
        for call in list(self._calls.values()):
            self._forget(call)
            self._owner.ended(call, "UNAVAILABLE", failure, lost=True)

    def data_received(self, data: bytes) -> None:
        if self.failure:
            return
        self._flush_due = True  # the calls that these replies set off leave in one write
        try:
            self._read(data)
        except Violation as violation:
            if self.greeted.is_set():
                self.close(f"the server broke HTTP/2 with {violation}", violation.code)
            else:
                self.close("the answer is not HTTP/2; check that the server speaks gRPC, and whether it needs `tls`")
        self._flush()

    def _read(self, data: bytes) -> None:
        calls, decoder, succeeded = self._calls, self._decoder, self._owner.succeeded
        for kind, flags, stream, payload in self._parser.feed(data):
            if kind > HEADERS:
                self._control(kind, flags, stream, payload)
            elif (call := calls.get(stream)) is None:
                self._stray(kind, stream, payload)
            elif kind != HEADERS:
                size = len(payload)
                self._owed += size
                if kind == DATA:
                    if call.received:
                        call.keep(payload)
                    else:
                        call.kept = payload
                    call.received += size
                if flags & END_STREAM:
                    self._end(call, None)
                else:
                    call.owed += size
                    if call.owed > STREAM_WINDOW >> 1:
                        self._send(frames.WINDOW_UPDATE, 0, stream, WORD.pack(call.owed))
                        call.owed = 0
            elif not flags & END_STREAM:
                fields = decoder[payload]
                if call.head is None and fields.http_status == "200" and not call.received:
                    call.head = fields
                else:
                    self._unusual_headers(call, fields)
            else:
                fields, head, size = decoder[payload], call.head, call.received - 5
                plain = head and head.http_status == "200" and fields.status == "0" and call.unsent is None
                if plain and 0 <= size <= MAX_31 and call.kept.startswith(_prefix(0, size)):
                    del calls[stream]  # `_end`, for the usual case
                    self.served = True
                    if self.room:
                        self.room += 1
                    succeeded(call, size)
                else:
                    self._end(call, fields)

    def _unusual_headers(self, call: Call, fields: Fields) -> None:
        if call.head or call.received:
            self.cancel(call)
            self._owner.ended(call, "INTERNAL", "the reply has headers in its middle")
        elif not (fields.http_status or "").startswith("1"):  # an informational one comes before the real one
            call.head = fields

    def _stray(self, kind: int, stream: int, payload: bytes) -> None:
        """A frame for a call that is over still counts against the connection's window."""
        if stream >= self._next_stream or not stream & 1:
            raise Violation(f"a frame on stream {stream}, which was never opened")
        if kind != HEADERS:
            self._owed += len(payload)

    def _end(self, call: Call, trailers: Fields | None) -> None:
        if call.unsent is None:
            self._forget(call)
        else:
            self.cancel(call)  # or the stream would stay half open, and count against the server's limit
        self.served = True
        status, detail, size = call.outcome(trailers)
        if status == "OK":
            self._owner.succeeded(call, size)
        else:
            self._owner.ended(call, status, detail)

    def _forget(self, call: Call) -> None:
        del self._calls[call.stream]
        self._sending.pop(call.stream, None)
        if call.unsent is not None:
            call.dropped = min(len(call.unsent), len(call.body) - PREFIX.size)
            call.unsent = None

    def _control(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == frames.SETTINGS:
            if not flags & ACK:
                self._apply_settings(payload)
        elif not self.greeted.is_set():
            raise Violation("a frame before its SETTINGS")
        elif kind == frames.WINDOW_UPDATE:
            self._widen(stream, WORD.unpack(payload)[0] & MAX_31)
        elif kind == frames.PING:
            if not flags & ACK:
                self._send(frames.PING, ACK, 0, payload)
        elif kind == frames.GOAWAY:
            self._go_away(payload)
        elif call := self._calls.get(stream):
            self._forget(call)
            (code,) = WORD.unpack(payload)
            if code == frames.REFUSED_STREAM and call.head is None:
                self._owner.refused(call, "the server refused the stream")
            else:
                self._owner.ended(call, status_of_reset(code), f"the server reset the stream, with HTTP/2 code {code}")

    def _apply_settings(self, payload: bytes) -> None:
        for name, value in SETTING.iter_unpack(payload):
            if name == frames.TABLE_SIZE:
                self._encoder.resize(value)
            elif name == frames.MAX_STREAMS:
                self._max_streams, self.room = value, 0
            elif name == frames.MAX_FRAME:
                if not frames.FRAME_BYTES <= value < 1 << 24:
                    raise Violation(f"a largest frame of {value} bytes")
                self._max_frame = value
            elif name == frames.INITIAL_WINDOW:
                if value > MAX_31:
                    raise Violation(f"a window of {value} bytes", frames.FLOW_CONTROL_ERROR)
                change = value - self._first_window
                self._first_window, self._small = value, min(value, frames.FRAME_BYTES)
                for call in self._calls.values():
                    self._credit(call, change)
        self._send(frames.SETTINGS, ACK, 0, b"")
        self.greeted.set()

    def _widen(self, stream: int, increment: int) -> None:
        if not increment:
            raise Violation("a WINDOW_UPDATE of nothing")
        if not stream:
            self._window += increment
            if self._window > MAX_31:
                raise Violation("too wide a window", frames.FLOW_CONTROL_ERROR)
        elif call := self._calls.get(stream):
            self._credit(call, increment)

    def _credit(self, call: Call, change: int) -> None:
        if call.unsent is not None:
            call.window += change
            self._sending[call.stream] = call

    def _go_away(self, payload: bytes) -> None:
        last, (code,) = WORD.unpack_from(payload)[0] & MAX_31, WORD.unpack_from(payload, 4)
        said = payload[8:200].decode(errors="ignore") + ("…" if len(payload) > 200 else "")
        detail = f"the server sent GOAWAY, with HTTP/2 code {code} {said}".strip()
        self._retire()
        for call in [call for stream, call in self._calls.items() if stream > last]:
            self._forget(call)
            self._owner.refused(call, detail)

    def _retire(self) -> None:
        self.room = 0
        self.retired.set()

    def _send(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        self._out.append(frame(kind, flags, stream, payload))
        self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        """Start the calls that now have room, send what the windows allow, and write it all."""
        if self.failure or self._transport.is_closing():
            return
        self._flush_due = True
        retired = self.retired.is_set()
        if not (retired or self._paused) and self.greeted.is_set():
            self.room = max(self._max_streams - len(self._calls), 0)
            self._owner.refill()
        if self._owed > CONNECTION_WINDOW >> 1:
            self._send(frames.WINDOW_UPDATE, 0, 0, WORD.pack(self._owed))
            self._owed = 0
        if self._sending and not self._paused:
            self._send_bodies()
        out, bulky = self._out, self._bulky
        self._flush_due = self._bulky = False
        if out:
            self._out = []
            if bulky:
                self._transport.writelines(out)  # without copying the requests
            else:
                self._transport.write(b"".join(out))
        if retired and not self._calls:
            self.close("the connection was retired", frames.NO_ERROR)

    def _send_bodies(self) -> None:
        """Oldest first, so that a narrow window finishes calls instead of advancing them all."""
        done = []
        for stream, call in self._sending.items():
            if not self._window:
                break
            rest = cast(memoryview, call.unsent)
            while (size := min(len(rest), call.window, self._window, self._max_frame)) > 0:
                self._out += (_head(size << 8, END_STREAM if size == len(rest) else 0, stream), rest[:size])
                self._bulky |= size >= frames.FRAME_BYTES
                rest = rest[size:]
                call.window -= size
                self._window -= size
            call.unsent = rest or None
            if not rest or call.window <= 0:
                done.append(stream)
        for stream in done:
            del self._sending[stream]

"""One HTTP/2 connection: streams, flow control and the connection's own frames. A subclass reads the replies."""

import asyncio
import socket
from abc import ABC, abstractmethod
from typing import Generic, TypeVar, cast

from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.frames import (
    ACK,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    MAX_31,
    SETTING,
    WORD,
    Violation,
    frame,
)
from runner.load.drivers.http2.outflow import Outflow
from runner.load.drivers.http2.stream import Stream

S = TypeVar("S", bound=Stream)

NO_ALPN = "the server does not offer HTTP/2 over TLS (ALPN h2)"
STREAM_WINDOW = 16 << 20  # replies are read as they come, so wide windows cost no memory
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


class Http2Connection(asyncio.Protocol, ABC, Generic[S]):
    """`greeted` is set at the server's first SETTINGS or at the end, and `retired` once it takes no more calls."""

    advice: str
    """What to check when a server does not greet."""

    def __init__(self) -> None:
        self.room = 0  # for more calls, now
        self.greeted, self.retired, self.closed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.failure: str | None = None
        self.violated = False
        self.outflow: Outflow | None = None
        self._parser = frames.Parser()
        self._loop = asyncio.get_running_loop()
        self._calls: dict[int, S] = {}
        self._sending: dict[int, S] = {}  # those with something unsent, and a window of their own to send it in
        self._out: list[bytes | memoryview] = []
        self._flush_due = self._bulky = self._paused = self._going_away = False
        self._next_stream = 1
        self._window = self._first_window = frames.FIRST_WINDOW
        self._max_frame = frames.FRAME_BYTES
        self._small = frames.FRAME_BYTES  # the largest request that a new stream can send in one small frame
        self._max_streams = MAX_31
        self._farewell: str | None = None  # a GOAWAY that gave an error
        self._owed = 0  # received bytes for which the server has no new window yet

    @abstractmethod
    def _read(self, data: bytes) -> None:
        """Feed the parser, and take its DATA, PADDING and HEADERS. The other frames go to `_control`."""

    @abstractmethod
    def _refill(self) -> None:
        """There may be room for more calls."""

    @abstractmethod
    def _was_reset(self, call: S, code: int) -> None:
        """The server has reset its stream. Here and in the next two, the connection has forgotten the call."""

    @abstractmethod
    def _was_left_out(self, call: S, detail: str, last: int) -> None:
        """A GOAWAY says that the server has not processed it, and will process no stream beyond `last`."""

    @abstractmethod
    def _was_lost(self, call: S, failure: str) -> None:
        """The connection has ended."""

    def _resize_table(self, table_bytes: int) -> None:
        """The server has set the size of its table for the requests' headers."""

    @property
    def socket(self) -> socket.socket:
        """Only while it is open."""
        return cast(socket.socket, self._transport.get_extra_info("socket"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        tls = transport.get_extra_info("ssl_object")
        if tls and tls.selected_alpn_protocol() != "h2":
            self.close(NO_ALPN)
        else:
            self._transport.write(_GREETING)

    def connection_lost(self, exc: Exception | None) -> None:
        what = self._farewell or str(exc or "") or "the server closed the connection"
        self.close(what if self.greeted.is_set() else f"{what}; {self.advice}")

    def pause_writing(self) -> None:
        """Calls must wait outside, where a timeout frees them: what is written to a stalled server would pile up."""
        self._paused, self.room = True, 0

    def resume_writing(self) -> None:
        self._paused = False
        self._flush_soon()

    def _open(self, call: S, block: bytes) -> None:
        """Only when there is `room`."""
        stream = call.stream = self._next_stream
        self._next_stream = stream + 2
        self._calls[stream] = call
        self.room -= 1
        call.received = call.owed = call.dropped = 0
        body = call.body
        size = len(body)
        if not size:
            if len(block) <= self._max_frame:
                self._out += (_head(len(block) << 8 | HEADERS, END_HEADERS | END_STREAM, stream), block)
            else:
                self._out += frames.header_frames(stream, block, self._max_frame, END_STREAM)
        elif size <= self._small and size <= self._window and len(block) <= self._max_frame and not self._sending:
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

    def cancel(self, call: S) -> None:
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
        for stream in list(self._calls):
            if call := self._calls.get(stream):  # ending one may have cancelled another
                self._forget(call)
                self._was_lost(call, failure)

    def data_received(self, data: bytes) -> None:
        if self.failure:
            return
        self._flush_due = True  # the calls that these replies set off leave in one write
        try:
            self._read(data)
        except Violation as violation:
            self.violated = True
            if self.greeted.is_set():
                self.close(f"the server broke HTTP/2 with {violation}", violation.code)
            else:
                self.close(f"the answer is not HTTP/2; {self.advice}")
        self._flush()

    def _stray(self, kind: int, stream: int, payload: bytes) -> None:
        """A frame for a call that is over still counts against the connection's window."""
        if stream >= self._next_stream or not stream & 1:
            raise Violation(f"a frame on stream {stream}, which was never opened")
        if kind != HEADERS:
            self._owed += len(payload)

    def _forget(self, call: S) -> None:
        del self._calls[call.stream]
        self._sending.pop(call.stream, None)
        if call.unsent is not None:
            call.dropped = len(call.unsent)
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
            self._was_reset(call, WORD.unpack(payload)[0])

    def _apply_settings(self, payload: bytes) -> None:
        for name, value in SETTING.iter_unpack(payload):
            if name == frames.TABLE_SIZE:
                self._resize_table(value)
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

    def _credit(self, call: S, change: int) -> None:
        if call.unsent is not None:
            call.window += change
            self._sending[call.stream] = call

    def _go_away(self, payload: bytes) -> None:
        last, (code,) = WORD.unpack_from(payload)[0] & MAX_31, WORD.unpack_from(payload, 4)
        said = payload[8:200].decode(errors="ignore") + ("…" if len(payload) > 200 else "")
        detail = f"the server sent GOAWAY, with HTTP/2 code {code} {said}".strip()
        self._going_away, self._farewell = True, detail if code else None
        self._retire()
        for call in [call for stream, call in self._calls.items() if stream > last]:
            self._forget(call)
            self._was_left_out(call, detail, last)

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
            self._refill()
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

"""An HTTP/2 connection that carries unary gRPC calls."""

from typing import Protocol

from runner.load.drivers.grpc.call import PREFIX, Call, status_of_reset
from runner.load.drivers.grpc.headers import Encoder, Fields, fields_in
from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.connection import STREAM_WINDOW, Http2Connection
from runner.load.drivers.http2.decoding import Memo
from runner.load.drivers.http2.frames import DATA, END_STREAM, HEADERS, MAX_31, WORD

_prefix = PREFIX.pack


class CallListener(Protocol):
    """Who hears of a connection's calls. Each is reported once, unless it was cancelled, and may start another."""

    def succeeded(self, call: Call, size: int) -> None: ...

    def ended(self, call: Call, status: str, detail: str, *, lost: bool = False) -> None: ...

    def refused(self, call: Call, detail: str) -> None:
        """The server says that it has not processed the call, and will not."""

    def refill(self) -> None:
        """There may be room for more calls."""


class GrpcConnection(Http2Connection[Call]):
    advice = "check that the server speaks gRPC, and whether it needs `tls`"

    def __init__(self, owner: CallListener, encoder: Encoder) -> None:
        super().__init__()
        self.served = False
        self._owner, self._encoder, self._decoder = owner, encoder, Memo(fields_in)

    def start(self, call: Call, left_s: float | None = None) -> None:
        """Only when there is `room`."""
        call.connection = self
        call.head = None
        block = self._encoder.usual
        if not block or call.metadata or left_s is not None:
            block = self._encoder.block(call.metadata, left_s)
        self._open(call, block)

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
        super()._forget(call)
        call.dropped = min(call.dropped, len(call.body) - PREFIX.size)

    def _refill(self) -> None:
        self._owner.refill()

    def _was_reset(self, call: Call, code: int) -> None:
        if code == frames.REFUSED_STREAM and call.head is None:
            self._owner.refused(call, "the server refused the stream")
        else:
            self._owner.ended(call, status_of_reset(code), f"the server reset the stream, with HTTP/2 code {code}")

    def _was_left_out(self, call: Call, detail: str, last: int) -> None:
        self._owner.refused(call, detail)

    def _was_lost(self, call: Call, failure: str) -> None:
        self._owner.ended(call, "UNAVAILABLE", failure, lost=True)

    def _resize_table(self, table_bytes: int) -> None:
        self._encoder.resize(table_bytes)

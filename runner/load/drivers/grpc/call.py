"""One unary call of the fast engine, and the status that its reply amounts to."""

import struct
import zlib
from collections.abc import Sequence
from typing import Protocol

from runner.load.drivers.grpc.headers import Field, Fields
from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.outflow import Outflow
from runner.load.drivers.http2.stream import Stream
from runner.load.op import Op
from runner.load.statuses import GRPC_NAMES

PREFIX = struct.Struct(">BI")  # of a message: whether it is compressed, and its length

CallOutcome = tuple[str, str, int]  # status, detail, bytes of the reply message

_STATUSES = {str(code): name for code, name in enumerate(GRPC_NAMES)}
# These two tables are gRPC's own: doc/http-grpc-status-mapping.md and doc/PROTOCOL-HTTP2.md.
_OF_HTTP = {"400": "INTERNAL", "401": "UNAUTHENTICATED", "403": "PERMISSION_DENIED", "404": "UNIMPLEMENTED"}
_OF_HTTP |= dict.fromkeys(("429", "502", "503", "504"), "UNAVAILABLE")
_OF_RESET = {
    frames.REFUSED_STREAM: "UNAVAILABLE",
    frames.CANCEL: "CANCELLED",
    frames.ENHANCE_YOUR_CALM: "RESOURCE_EXHAUSTED",
    frames.INADEQUATE_SECURITY: "PERMISSION_DENIED",
}
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_INFLATE_BYTES = 1 << 20


class Carrier(Protocol):
    """The connection that a call was last started on."""

    outflow: Outflow | None

    def cancel(self, call: "Call") -> None: ...


class Call(Stream):
    """Its `body` is the request with its prefix.

    A reply is counted and not stored: `kept` has only its start, unless it is compressed.
    """

    __slots__ = ("connection", "head", "kept", "metadata", "moved", "op")

    def __init__(self, op: Op) -> None:
        super().__init__()
        self.op = op
        self.metadata: Sequence[Field] = ()  # what varies of it
        self.moved = -1  # the `seq` of the last operation that was moved after a refusal
        self.connection: Carrier | None = None
        self.head: Fields | None = None
        self.kept: bytes | bytearray = b""

    def keep(self, data: bytes) -> None:
        """Take DATA after the first."""
        if len(self.kept) < PREFIX.size or self.kept[0]:
            if isinstance(self.kept, bytes):
                self.kept = bytearray(self.kept)
            self.kept += data

    def outcome(self, trailers: Fields | None) -> CallOutcome:
        """Of a stream that the server has ended. Without `head`, the trailers are the whole reply."""
        head = self.head or trailers
        http_status = head.http_status if head else None
        http_error_in_head = self.head is not None and http_status != "200"
        if trailers is None or trailers.status is None or http_error_in_head:
            if head and head.status not in (None, "0") and http_status != "200":
                return _STATUSES.get(head.status or "", "UNKNOWN"), head.message, 0
            if http_status != "200":
                return _OF_HTTP.get(http_status or "", "UNKNOWN"), f"the HTTP status was {http_status or 'absent'}", 0
            return "UNKNOWN", "the reply ended with no grpc-status", 0
        if trailers.status != "0":
            return _STATUSES.get(trailers.status, "UNKNOWN"), trailers.message, 0
        if not self.received or not head:
            return "INTERNAL", "the status was OK, but there was no reply message", 0
        size = self.received - PREFIX.size
        compressed, length = PREFIX.unpack_from(self.kept) if size >= 0 else (0, 0)
        if length != size or compressed > 1:
            return "INTERNAL", "the reply is cut short" if length > size else "the reply is not one message", 0
        return _inflated(self.kept[PREFIX.size :], head.encoding) if compressed else ("OK", "", size)


def status_of_reset(code: int) -> str:
    return _OF_RESET.get(code, "INTERNAL")


def _inflated(data: bytes | bytearray, encoding: str | None) -> CallOutcome:
    if encoding not in _WINDOW_BITS:
        return "INTERNAL", f"the reply is compressed, and its grpc-encoding is {encoding or 'absent'}", 0
    inflater, size = zlib.decompressobj(_WINDOW_BITS[encoding]), 0
    try:
        while not inflater.eof and (piece := inflater.decompress(data, _INFLATE_BYTES)):
            size, data = size + len(piece), inflater.unconsumed_tail
    except zlib.error as error:
        return "INTERNAL", f"the reply cannot be decompressed: {error}", 0
    return ("OK", "", size) if inflater.eof else ("INTERNAL", "the compressed reply is cut short", 0)

"""Header blocks. `hpack` takes longer over one than a whole call may, so each distinct block is coded once."""

import base64
import math
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

import hpack

from runner.load.drivers.http2.decoding import pairs_in

Field = tuple[str, str | bytes]

_TABLE_BYTES = 4096
_ENTRY_BYTES = 32  # what HPACK adds to a field's size
_MAX_DIGITS = 8


def timeout_field(seconds: float) -> Field:
    """Rounded up, so that the server never gives up before the client."""
    for unit, per_s in (("u", 1e6), ("m", 1e3), ("S", 1), ("H", 1 / 3600)):
        if (count := max(math.ceil(seconds * per_s), 1)) < 10**_MAX_DIGITS:
            return "grpc-timeout", f"{count}{unit}"
    return "grpc-timeout", "9" * _MAX_DIGITS + "H"


def request_fields(scheme: str, authority: str, path: str, metadata: Sequence[Field]) -> list[Field]:
    return [
        (":method", "POST"),
        (":scheme", scheme),
        (":path", path),
        (":authority", authority),
        ("te", "trailers"),
        ("content-type", "application/grpc"),
        ("grpc-accept-encoding", "identity, deflate, gzip"),  # as grpcio, so that the server does the same work
        ("user-agent", "runner"),
        *metadata,
    ]


class Encoder:
    """One connection's request headers.

    The first block puts the constant fields in the server's table, and nothing else ever enters it. So every later
    block is the same few bytes, `usual`.
    """

    def __init__(self, fields: Sequence[Field], timeout_s: float) -> None:
        self.usual = b""  # empty until the table is filled
        self._hpack = hpack.Encoder()
        self._fields = _on_the_wire([*fields, timeout_field(timeout_s)])
        self._without_timeout = b""

    def resize(self, table_bytes: int) -> None:
        if (size := min(table_bytes, _TABLE_BYTES)) != self._hpack.header_table_size:
            self._hpack, self.usual = hpack.Encoder(), b""
            self._hpack.header_table_size = 0  # the next block empties the server's table, and then fills it anew
            if size:
                self._hpack.header_table_size = size

    def block(self, more: Sequence[Field], left_s: float | None) -> bytes:
        """The next block to be sent. `left_s` replaces the timeout, for a call that had to wait."""
        if not self.usual:
            return self._fill() + self._unindexed(more)
        if left_s is None:
            return self.usual + self._unindexed(more)
        return self._without_timeout + self._unindexed([timeout_field(left_s), *more])

    def _fill(self) -> bytes:
        room, fields = self._hpack.header_table_size, []
        for name, value in self._fields:
            cost = len(name) + len(value) + _ENTRY_BYTES
            fits = bool(value) and cost <= room  # some versions of hpack add an empty value again each time
            room -= cost if fits else 0
            fields.append((name, value, not fits))
        first = self._hpack.encode(fields)
        self._without_timeout = self._hpack.encode(fields[:-1])
        self.usual = self._without_timeout + self._hpack.encode(fields[-1:])
        return first

    def _unindexed(self, fields: Sequence[Field]) -> bytes:
        if not fields:
            return b""
        return self._hpack.encode([(name, value, True) for name, value in _on_the_wire(fields)], huffman=False)


def _on_the_wire(fields: Sequence[Field]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), base64.b64encode(value).rstrip(b"=") if isinstance(value, bytes) else value.encode())
        for name, value in fields
    ]


class Fields(NamedTuple):
    """What matters in a reply's headers or trailers. None is absent."""

    http_status: str | None
    status: str | None
    message: str
    encoding: str | None


def fields_in(block: bytes) -> Fields:
    """Raises Violation."""
    found = {name: value.decode(errors="replace") for name, value in pairs_in(block)}
    message = unquote(found.get(b"grpc-message", ""))
    return Fields(found.get(b":status"), found.get(b"grpc-status"), message, found.get(b"grpc-encoding"))

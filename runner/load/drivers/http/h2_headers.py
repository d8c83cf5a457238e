"""HTTP/2's header blocks, from and to the HTTP/1.1 form in which the driver makes requests and reads heads."""

import re
from functools import partial
from typing import NamedTuple

from hpack.hpack import encode_integer

from runner.clients.http_keys import CONNECTION_HEADERS, not_in_http2
from runner.expr import ExprError
from runner.load.drivers.http.response import cut
from runner.load.drivers.http2.decoding import Memo, Pair, pairs_in

NO_TABLE = b"\x20"  # starts a connection's first block. With no table, any block suits any connection.

# From HPACK's static table: whole fields, and names that a value follows.
_GET, _HTTP, _HTTPS = b"\x82", b"\x86", b"\x87"
_AUTHORITY, _METHOD, _PATH, _NEW_NAME = b"\x01", b"\x02", b"\x04", b"\x00"

_BAD_NAME = re.compile(rb"[^!-9;-@\[-~]|^$")
_BAD_VALUE = re.compile(rb"[\0\r\n]")
_STATUS = re.compile(rb"[1-9]\d\d")
_LENGTH = re.compile(rb"\d{1,19}")


class Framed(NamedTuple):
    """A request as a stream carries it."""

    block: bytes
    body: bytes
    is_head: bool


class Framer:
    """For one scheme. `closes` says that the driver itself has added `Connection: close`."""

    def __init__(self, *, secure: bool, closes: bool) -> None:
        self._scheme = _HTTPS if secure else _HTTP
        self._headers = Memo(partial(_headers, Memo(partial(_field, closes))))

    def frame(self, request: bytes) -> Framed:
        """Raises ExprError for a header that HTTP/2 does not have."""
        head, _, body = request.partition(b"\r\n\r\n")
        start, _, lines = head.partition(b" HTTP/1.1\r\n")
        method, _, path = start.partition(b" ")
        verb = _GET if method == b"GET" else _METHOD + _string(method)
        return Framed(verb + self._scheme + _PATH + _string(path) + self._headers[lines], body, method == b"HEAD")


def _headers(fields: Memo[bytes], lines: bytes) -> bytes:
    coded = [fields[line] for line in lines.split(b"\r\n")]
    coded.sort(key=lambda field: not field.startswith(_AUTHORITY))  # pseudo-headers come first
    return b"".join(coded)


def _field(closes: bool, line: bytes) -> bytes:
    name, _, value = line.partition(b":")
    name, value = name.lower(), value.strip(b" \t")
    if name == b"host":
        return _AUTHORITY + _string(value)
    if closes and (name, value) == (b"connection", b"close"):
        return b""
    if problem := not_in_http2(name.decode("latin-1"), value.decode("latin-1")):
        raise ExprError(problem)
    return _NEW_NAME + _string(name) + _string(value)


def _string(data: bytes) -> bytes:
    size = len(data)
    return b"%c%b" % (size, data) if size < 127 else bytes(encode_integer(size, 7)) + data


class Head(NamedTuple):
    """A block from the server. Trailers have the status 0."""

    status: int
    length: int | None  # its Content-Length
    text: bytes  # in HTTP/1.1's form
    problem: str | None  # what makes it malformed, by RFC 9113, section 8


def head_in(block: bytes) -> Head:
    """Raises Violation."""
    pairs, status = pairs_in(block), 0
    if pairs and pairs[0][0] == b":status":
        _, written = pairs.pop(0)
        if not _STATUS.fullmatch(written) or written == b"101":
            return Head(0, None, b"", f"the status {cut(written, 20)!r}")
        status = int(written)
    if problem := _problem_in(pairs):
        return Head(status, None, b"", problem)
    lengths = {each.strip() for name, value in pairs if name == b"content-length" for each in value.split(b",")}
    if len(lengths) > 1 or not all(map(_LENGTH.fullmatch, lengths)):
        return Head(status, None, b"", "a Content-Length that is not one number")
    text = b"HTTP/2.0 %d\r\n%b\r\n" % (status, b"".join([b"%b: %b\r\n" % pair for pair in pairs]))
    return Head(status, int(lengths.pop()) if lengths else None, text, None)


def _problem_in(pairs: list[Pair]) -> str | None:
    for name, value in pairs:
        if _BAD_NAME.search(name) or name.decode() in CONNECTION_HEADERS:
            return f"the header {cut(name, 60)!r}"
        if _BAD_VALUE.search(value):
            return f"a line break or NUL in the header {cut(name, 60)!r}"
    return None


HEADS = Memo(head_in)

"""HTTP/2 frames (RFC 9113), as far as a client that accepts no push needs them."""

import struct
from collections.abc import Iterator

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEAD = struct.Struct(">IBI")  # length << 8 | type, flags, stream
WORD = struct.Struct(">I")
SETTING = struct.Struct(">HI")

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(10)
PADDING = -1  # not on the wire: what was taken off the DATA that follows, which flow control counts

END_STREAM = ACK = 0x01
END_HEADERS, PADDED, HAS_PRIORITY = 0x04, 0x08, 0x20

TABLE_SIZE, ENABLE_PUSH, MAX_STREAMS, INITIAL_WINDOW, MAX_FRAME, MAX_HEADER_LIST = range(1, 7)

NO_ERROR, PROTOCOL_ERROR, FLOW_CONTROL_ERROR, FRAME_SIZE_ERROR = 0, 1, 3, 6
REFUSED_STREAM, CANCEL, COMPRESSION_ERROR, ENHANCE_YOUR_CALM, INADEQUATE_SECURITY = 7, 8, 9, 11, 12

MAX_31 = 2**31 - 1  # the largest stream id, and the largest window
FIRST_WINDOW = 65_535
FRAME_BYTES = 16_384  # the largest frame that a peer takes unless it says otherwise, which this client does not
MAX_BLOCK_BYTES = 1 << 20

_CODES = (
    "NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED",
    "FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM",
    "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
)  # fmt: skip
_SIZES = {PRIORITY: 5, RST_STREAM: 4, PING: 8, WINDOW_UPDATE: 4}
_ON_A_STREAM = (DATA, HEADERS, PRIORITY, RST_STREAM)
_ON_THE_CONNECTION = (SETTINGS, PING, GOAWAY)

Frame = tuple[int, int, int, bytes]  # type, flags, stream, payload


class Violation(Exception):
    """The server broke the protocol, which ends the connection. `code` is for the GOAWAY."""

    def __init__(self, what: str, code: int = PROTOCOL_ERROR) -> None:
        super().__init__(what)
        self.code = code


def name_of(code: int) -> str:
    return _CODES[code] if code < len(_CODES) else f"HTTP/2 code {code}"


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def header_frames(stream: int, block: bytes, limit: int, first_flags: int = 0) -> Iterator[bytes]:
    for start in range(0, len(block), limit):
        flags = (END_HEADERS if start + limit >= len(block) else 0) | (0 if start else first_flags)
        yield frame(CONTINUATION if start else HEADERS, flags, stream, block[start : start + limit])


class Parser:
    """Gives well-formed frames however the bytes are cut: without padding or priority, each header block whole.

    Of the flags, only END_STREAM and ACK mean anything afterwards.
    """

    def __init__(self) -> None:
        self._rest = b""
        self._block = bytearray()
        self._opened: tuple[int, int] | None = None  # flags and stream of a header block that is to be continued

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Raises Violation, after the frames that came before it. Read it to its end."""
        if self._rest:
            data = self._rest + data
        at, size, unpack = 0, len(data), HEAD.unpack_from
        while (start := at + 9) <= size:
            word, flags, stream = unpack(data, at)
            length = word >> 8
            if length > FRAME_BYTES:
                raise Violation(f"a frame of {length} bytes", FRAME_SIZE_ERROR)
            if start + length > size:
                break
            at = start + length
            kind = word & 0xFF
            # Nearly every frame is DATA (type 0) with no flag, or HEADERS (type 1) with only END_HEADERS (4).
            # One comparison finds both; the shift drops END_STREAM, which either may have.
            if kind <= HEADERS and flags >> 1 == kind << 1 and 0 < stream <= MAX_31 and not self._opened:
                yield kind, flags, stream, data[start:at]
            else:
                yield from self._other(kind, flags, stream & MAX_31, data[start:at])
        self._rest = data[at:]

    def _other(self, kind: int, flags: int, stream: int, payload: bytes) -> Iterator[Frame]:
        if self._opened or kind == CONTINUATION:
            if not self._opened or kind != CONTINUATION or stream != self._opened[1]:
                raise Violation("a header block that is not in one piece")
            yield from self._continue(flags, payload)
            return
        _check(kind, flags, stream, len(payload))
        if kind == DATA:
            content = _content(payload, flags, 0)
            if len(content) < len(payload):
                yield PADDING, 0, stream, bytes(len(payload) - len(content))
            yield DATA, flags, stream, content
        elif kind == HEADERS:
            self._opened = flags, stream
            yield from self._continue(flags, _content(payload, flags, 5 if flags & HAS_PRIORITY else 0))
        elif kind != PRIORITY and kind < CONTINUATION:  # unknown types must be ignored
            yield kind, flags, stream, payload

    def _continue(self, flags: int, fragment: bytes) -> Iterator[Frame]:
        assert self._opened
        self._block += fragment
        if len(self._block) > MAX_BLOCK_BYTES:
            raise Violation(f"headers beyond the limit of {MAX_BLOCK_BYTES >> 20} MiB", ENHANCE_YOUR_CALM)
        if flags & END_HEADERS:
            (flags, stream), block = self._opened, bytes(self._block)
            self._opened, self._block = None, bytearray()
            yield HEADERS, flags, stream, block


def _check(kind: int, flags: int, stream: int, length: int) -> None:
    if kind == PUSH_PROMISE:
        raise Violation("a push, which was switched off")
    if kind in (_ON_THE_CONNECTION if stream else _ON_A_STREAM):
        raise Violation(f"a frame of type {kind} on stream {stream}")
    if not _length_fits(kind, flags, length):
        raise Violation(f"a frame of type {kind} with {length} bytes", FRAME_SIZE_ERROR)


def _length_fits(kind: int, flags: int, length: int) -> bool:
    if kind == SETTINGS:
        return length == 0 if flags & ACK else length % SETTING.size == 0
    if kind == GOAWAY:
        return length >= 8
    return length == _SIZES.get(kind, length)


def _content(payload: bytes, flags: int, skip: int) -> bytes:
    """The payload without its padding, and without the `skip` bytes that come before the content."""
    start, end = skip, len(payload)
    if flags & PADDED:  # the first byte is the padding's length
        start += 1
        end -= payload[0] if payload else 0
    if start > end:
        raise Violation("a frame that is shorter than its padding")
    return payload[start:end]

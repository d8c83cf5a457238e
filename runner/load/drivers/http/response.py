"""Reading an HTTP/1.1 response, apart from what every one needs, which is in connection.py."""

import re
from contextlib import suppress

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

EXAMPLE_BYTES = 256  # what is kept of a body that only an error's example may need
KEPT_BYTES = 1 << 14  # of a failed response that takes several reads, enough for its head and a whole credential

_FINAL_HEAD = re.compile(rb"(?:HTTP/1\.\d 1.*?\n\r?\n)*+(.*?\n\r?\n)", re.DOTALL)  # after any with a status of 1xx
_LENGTH = re.compile(rb"^content-length:(.*)\n", re.IGNORECASE | re.MULTILINE)


class ResponseStart:
    """A second look at a response's head, for how its body ends. Looking at every header would slow all responses."""

    def __init__(self) -> None:
        self.status = 0
        self.data = bytearray()  # all that was read until the head was complete, and then what `keep` was given
        self.framed = False
        self._parser: HttpResponseParser | None = parser_for(self)

    def feed(self, data: bytes) -> None:
        assert self._parser
        self.data += data
        self._parser.feed_data(data)
        if self.status:
            self._parser = None

    def keep(self, data: bytes) -> bytes:
        """All that is kept so far, with no gap in it."""
        if len(self.data) < KEPT_BYTES:
            self.data += data
        return bytes(self.data)

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        self.framed |= name == b"content-length" or (name == b"transfer-encoding" and b"chunked" in value.lower())

    def on_headers_complete(self) -> None:
        assert self._parser
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status


def parser_for(listener: object) -> HttpResponseParser:
    """It reads what probes and curl read. Strictness protects a proxy, which passes messages on, and this does not."""
    parser = HttpResponseParser(listener)
    parser.set_dangerous_leniencies(
        lenient_headers=True,
        lenient_chunked_length=True,
        lenient_optional_cr_before_lf=True,
        lenient_spaces_after_chunk_size=True,
    )
    return parser


def final_head(response: bytes) -> bytes | None:
    """The status line and headers of the final response, or None while they are incomplete."""
    end = response.find(b"\r\n\r\n")
    if (
        end > 9 and not response.startswith(b"1", 9) and b"\n\n" not in (head := response[: end + 4])
    ):  # the usual case: no 1xx
        return head
    found = _FINAL_HEAD.match(response)
    return found[1] if found else None


def with_one_length(response: bytes) -> bytes | None:
    """The start of a response with a repeated Content-Length given once. None while its head is incomplete.

    The parser has no switch for this. Lengths that differ are left for it to refuse.
    """
    if not (found := _FINAL_HEAD.match(response)):
        return None
    lengths = {length.strip() for line in _LENGTH.findall(found[1]) for length in line.split(b",")}
    if len(lengths) != 1:
        return response
    status_line, _, others = _LENGTH.sub(b"", found[1]).partition(b"\n")
    return b"%b\nContent-Length: %b\r\n%b" % (status_line, lengths.pop(), others) + response[found.end() :]


class _Body(bytearray):
    on_body = bytearray.extend


def unframed(response: bytes) -> bytes:
    """The final head and the body, without the sizes of chunks, which could split a credential and so unmask it."""
    if not (found := _FINAL_HEAD.match(response)):
        return response
    if b"chunked" not in found[1].lower():
        return response[found.start(1) :]
    body = _Body()
    with suppress(HttpParserError, HttpParserUpgrade):  # such as junk after its end
        parser_for(body).feed_data(response[found.start(1) :])
    return found[1] + body


def example(data: bytes) -> str:
    """The status line and the start of the body."""
    if not data.startswith(b"HTTP/"):
        return " ".join(cut(data, 200).split())
    head, *rest = re.split(rb"\r?\n\r?\n", data, maxsplit=1)
    text = cut(head.partition(b"\n")[0][9:].rstrip(), 80)
    if any(rest):
        text += f": {cut(rest[0], 200)}"
    return " ".join(text.split())


def cut(data: bytes, size: int) -> str:
    """The runner masks a secret that was cut short by the mark after it."""
    if len(data) <= size:
        return data.decode(errors="replace")
    return data[:size].decode(errors="ignore") + "…"

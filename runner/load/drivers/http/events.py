"""A response that is server-sent events, over either version of HTTP. A Browser feeds it, and it feeds parts.py."""

import re
import zlib
from collections.abc import Iterator

from runner.load.drivers.base import MAX_REPLY_BYTES
from runner.load.drivers.http.event_parser import EventParser
from runner.load.drivers.http.reading import UnreadableBody, headers_of
from runner.load.drivers.http.request import EVENT_STREAM
from runner.load.drivers.parts import CUT_SHORT, MESSAGE_TOO_LARGE, PartedReply

PIECE_BYTES = 1 << 16  # the most that is decompressed at once
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_LAST_EVENT_ID = re.compile(rb"\r\nlast-event-id:[^\r]*", re.IGNORECASE)


class EventResponse:
    """`before` is the response that a watch has lost, and goes on from."""

    def __init__(self, reply: PartedReply, before: "EventResponse | None" = None) -> None:
        self._reply = reply
        self._parser: EventParser = EventParser(before._parser.last_id if before else None)
        self.is_open = False
        self._inflater: Inflater | None = None
        self._since_message = 0  # bytes, comments included
        self._wants_more = True
        self._problem: UnreadableBody | None = None

    def resuming(self, request: bytes) -> bytes:
        """The request with `Last-Event-ID`. An empty id is the server's way to have it left out."""
        if (last_id := self._parser.last_id) is None:
            return request
        head, _, body = request.partition(b"\r\n\r\n")
        header = b"\r\nLast-Event-ID: " + last_id.strip(" \t").encode() if last_id else b""
        return _LAST_EVENT_ID.sub(b"", head) + header + b"\r\n\r\n" + body

    def open(self, status: int, head: bytes) -> None:
        """For a status that is a success."""
        headers, self.is_open = headers_of(head), True
        self._reply.opened(status, headers)
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = headers.get("content-encoding", "").lower()
        if media_type != EVENT_STREAM:
            why = f"the reply's type is {media_type or 'missing'}, not {EVENT_STREAM}"
            self._give_up(UnreadableBody("not_events", why))
        elif encoding in ("gzip", "x-gzip", "deflate"):
            self._inflater = Inflater(encoding)
        elif encoding not in ("", "identity"):
            self._give_up(UnreadableBody("bad_encoding", f"the reply is in {encoding}: ask only for gzip or deflate"))

    def feed(self, body: bytes) -> bool:
        """Gives whether more is wanted. After False, let go of the response and then call `end`."""
        try:
            for piece in self._inflater.pieces(body) if self._inflater else [body]:
                if not self._wants_more:
                    break
                self._read(piece)
        except UnreadableBody as problem:
            self._give_up(problem)
        return self._wants_more

    def end(self) -> None:
        """The body is whole as far as HTTP can tell, or no more of it is wanted."""
        if self._problem:
            self._reply.failed(*self._problem.args)
        elif self._wants_more and self._parser.is_cut:
            self._reply.failed(CUT_SHORT, "the reply ended within an event, before the empty line that ends one")
        elif self._wants_more and self._inflater and not self._inflater.is_whole:
            self._reply.failed(CUT_SHORT, f"the reply's {self._inflater.encoding} is cut short")
        else:
            self._reply.ended()

    def _read(self, piece: bytes) -> None:
        self._since_message += len(piece)
        for name, event_id, data in self._parser.feed(piece):
            if len(data) > MAX_REPLY_BYTES:
                raise UnreadableBody(*MESSAGE_TOO_LARGE)
            self._since_message = 0
            if not self._reply.message(data.decode(errors="replace"), len(data), {"event": name, "event_id": event_id}):
                self._wants_more = False
                return
        if self._since_message > MAX_REPLY_BYTES:
            raise UnreadableBody(*MESSAGE_TOO_LARGE)

    def _give_up(self, problem: UnreadableBody) -> None:
        if self._wants_more:  # what follows the message that ended it does not matter
            self._problem, self._wants_more = problem, False


class Inflater:
    """Decompresses a body as it comes, in pieces of a bounded size."""

    def __init__(self, encoding: str) -> None:
        self.encoding = encoding
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    @property
    def is_whole(self) -> bool:
        return self._stream.eof

    def pieces(self, body: bytes) -> Iterator[bytes]:
        """Raises UnreadableBody."""
        piece = b""
        while body or (len(piece) == PIECE_BYTES and not self._stream.eof):
            if self._stream.eof:  # gzip may have several members
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._stream.decompress(body, PIECE_BYTES)
            except zlib.error as error:
                raise UnreadableBody("bad_encoding", f"the reply is not in {self.encoding}: {error}") from None
            body = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece

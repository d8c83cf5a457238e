"""The text/event-stream format, as the HTML standard has it under "Interpreting an event stream"."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple


class Event(NamedTuple):
    """`id` is the last one that the stream has given, with this event or before it."""

    name: str
    id: str
    data: bytes


class EventParser:
    """`last_id` is what to resume from: that of the last whole event, or None if there has been none."""

    def __init__(self, last_id: str | None = None) -> None:
        self.last_id = self._id = last_id
        self._name = ""
        self._data: list[bytes] = []
        self._line = bytearray()  # the start of one whose end has not come
        self._is_first_line = True
        self._after_cr = False  # so an LF that comes next belongs to the same line end
        self._in_event = False

    @property
    def is_cut(self) -> bool:
        """Whether a stream that ends here does so within an event or a line."""
        return self._in_event or (bool(self._line) and self._line != BOM_UTF8)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that it completes. Take them all before the next call."""
        for line in self._lines(chunk):
            if line:
                self._take_field(line)
                continue
            name, data = self._name, self._data
            self._name, self._data, self._in_event, self.last_id = "", [], False, self._id
            if data:
                yield Event(name or "message", self._id or "", b"\n".join(data))

    def _lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        *lines, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        if lines and self._is_first_line:
            lines[0], self._is_first_line = lines[0].removeprefix(BOM_UTF8), False
        self._line += rest
        return lines

    def _take_field(self, line: bytes) -> None:
        """A comment is a field without a name. It is ignored, as are `retry` and names that the standard lacks."""
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
        elif name == b"event":
            self._name = value.decode(errors="replace")
        elif name == b"id" and b"\0" not in value:
            self._id = value.decode(errors="replace")
        else:
            return
        self._in_event = True

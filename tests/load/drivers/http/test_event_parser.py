"""The text/event-stream format."""

import gzip
import zlib

import pytest

from runner.load.drivers.http.event_parser import Event, EventParser
from runner.load.drivers.http.events import PIECE_BYTES, Inflater

BOM = "\ufeff"
STREAMS = {
    "one": ("data: a\n\n", [("message", "", "a")]),
    "lines": ("data: a\ndata\ndata:b\n\n", [("message", "", "a\n\nb")]),
    "one space goes": ("data:  a: b \n\n", [("message", "", " a: b ")]),
    "empty data": ("data\n\ndata:\ndata:\n\n", [("message", "", ""), ("message", "", "\n")]),
    "comments": (": hi\n\n\ndata: a\n:data: no\ndata: b\n\n: bye\n", [("message", "", "a\nb")]),
    "other fields": ("retry: 5\nData: no\n data: no\ndata : no\n\n", []),
    "a name is for one event": ("event: x\ndata: a\n\ndata: b\n\n", [("x", "", "a"), ("message", "", "b")]),
    "a name without data": ("event: x\n\ndata: a\n\n", [("message", "", "a")]),
    "an id lasts": ("id: 1\n\ndata: a\n\nid\ndata: b\n\n", [("message", "1", "a"), ("message", "", "b")]),
    "an id with NUL": ("id: 1\nid: 2\0\ndata: a\n\n", [("message", "1", "a")]),
    "only the first BOM goes": (f"{BOM}data: {BOM}é\n\n{BOM}data: no\n\n", [("message", "", f"{BOM}é")]),
    "two BOMs": (f"{BOM}{BOM}data: no\n\n", []),
    "no other line ends": ("data: a\x0b\x0c\x1c\x85\u2028b\n\n", [("message", "", "a\x0b\x0c\x1c\x85\u2028b")]),
}


def splits(stream):
    yield [bytes([byte]) for byte in stream]
    yield from ([stream[:at], b"", stream[at:]] for at in range(len(stream)))


def read(chunks):
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)], parser


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_gives_its_events_wherever_it_is_split(name, line_end):
    text, expected = STREAMS[name]
    for chunks in splits(text.replace("\n", line_end).encode()):
        events, parser = read(chunks)
        assert events == [Event(name, event_id, data.encode()) for name, event_id, data in expected], chunks
        assert not parser.is_cut


def test_line_ends_may_be_mixed():
    for chunks in splits(b"data: a\r\n\ndata: b\n\rdata: c\r\r\n"):
        assert [event.data for event in read(chunks)[0]] == [b"a", b"b", b"c"], chunks


@pytest.mark.parametrize("rest", [b"d", b"data: b", b"data: b\n", b"data: b\r\n", b"id: 2\n", b"event: x\n"])
def test_an_unfinished_event_is_no_message_and_its_id_is_not_resumed_from(rest):
    events, parser = read([b"id: 1\ndata: a\n\n" + rest])
    assert (len(events), parser.is_cut, parser.last_id) == (1, True, "1")


@pytest.mark.parametrize("compress", [zlib.compress, lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])])
def test_a_compressed_body_comes_whole_and_in_bounded_pieces(compress):
    body = b"x" * (3 * PIECE_BYTES + 9)
    for chunks in splits(compress(body)):
        inflater = Inflater("gzip")
        pieces = [piece for chunk in chunks for piece in inflater.pieces(chunk)]
        assert b"".join(pieces) == body and max(map(len, pieces)) <= PIECE_BYTES and inflater.is_whole

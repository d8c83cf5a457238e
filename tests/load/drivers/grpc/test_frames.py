from itertools import pairwise
from unittest import mock

import uvloop
from hyperframe import frame as theirs
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.load.drivers.grpc.call import Call
from runner.load.drivers.grpc.connection import GrpcConnection
from runner.load.drivers.grpc.headers import Encoder, request_fields
from runner.load.drivers.http2 import frames

CUTS = st.lists(st.integers(0, 600), max_size=8)
JUNK = st.lists(
    st.builds(frames.frame, st.integers(0, 11), st.integers(0, 63), st.integers(0, 5), st.binary(max_size=14))
    | st.binary(max_size=12),
    max_size=8,
).map(b"".join)


def pieces(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), max([len(data), *cuts])])]


def parsed(data, cuts=()):
    parser, found = frames.Parser(), []
    try:
        for piece in pieces(data, cuts):
            found.extend((kind, stream, payload) for kind, _, stream, payload in parser.feed(piece))
    except frames.Violation as violation:
        found.append(str(violation))
    return found


@given(st.lists(st.tuples(st.booleans(), st.binary(max_size=60), st.integers(0, 20)), max_size=6), CUTS)
def test_frames_that_another_library_wrote_come_out_whole_however_they_are_cut(parts, cuts):
    written = []
    for is_data, payload, padding in parts:
        padded = {"flags": ["PADDED"], "pad_length": padding} if padding else {}
        if is_data:
            written.append(theirs.DataFrame(3, payload, **padded))
        else:
            written += [theirs.HeadersFrame(3, payload[:7], **padded)]
            written += [theirs.ContinuationFrame(3, payload[7:], flags=["END_HEADERS"])]
    found = [each for each in parsed(b"".join(f.serialize() for f in written), cuts) if each[0] != frames.PADDING]
    assert found == [(frames.DATA if is_data else frames.HEADERS, 3, payload) for is_data, payload, _ in parts]


@settings(max_examples=500)
@given(JUNK, CUTS)
def test_junk_gives_the_same_frames_or_violation_however_it_is_cut(junk, cuts):
    assert parsed(junk, cuts) == parsed(junk)


@settings(max_examples=200)
@given(JUNK, CUTS)
def test_junk_is_never_a_success_and_each_call_ends_exactly_once(junk, cuts):
    owner, transport = mock.Mock(), mock.Mock(**{"get_extra_info.return_value": None, "is_closing.return_value": False})

    async def run():
        connection = GrpcConnection(owner, Encoder(request_fields("http", "a", "/a/b", []), 1))
        connection.connection_made(transport)
        connection.data_received(frames.frame(frames.SETTINGS, 0, 0))
        for _ in range(2):
            call = Call(mock.Mock())
            call.body = bytes(5)
            connection.start(call)
        for piece in pieces(junk, cuts):
            connection.data_received(piece)
        connection.connection_lost(None)

    uvloop.run(run())
    assert (owner.succeeded.call_count, owner.ended.call_count + owner.refused.call_count) == (0, 2)

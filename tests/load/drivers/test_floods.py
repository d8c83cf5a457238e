"""A flood of small messages arrives whole, and leaves the loop its turns, in which timers run."""

import asyncio
from contextlib import closing

import pytest

from runner.load.drivers.http2.frames import DATA, HEADERS
from runner.load.drivers.http2.frames import frame as http2_frame
from runner.load.drivers.parts import PartedReply
from tests.certificates import write_certificates
from tests.http2 import Http2Server
from tests.load.drivers.websocket.servers import TEXT, Scripted, frame

pytestmark = pytest.mark.slow

MANY = 100_000


@pytest.fixture
def turns(monkeypatch):
    """How many messages were counted in each turn of the loop."""
    counts, count = [0], PartedReply._count

    def counting(reply, now):
        if not counts[-1]:
            asyncio.get_running_loop().call_soon(counts.append, 0)
        counts[-1] += 1
        count(reply, now)

    monkeypatch.setattr(PartedReply, "_count", counting)
    return counts


def test_over_a_websocket(rig, turns):
    with closing(Scripted(frame(TEXT, b"1") * MANY + frame(TEXT, b"end"))) as server:
        result = rig(websocket={"url": server.url, "send": "x"}, until="value == 'end'", count=1)
    assert (result["records"], result["bytes"]) == (MANY + 1, MANY + 4)
    assert max(turns) < 15_000


def test_over_a_websocket_with_tls_that_is_then_closed(rig, tmp_path):
    reply = frame(TEXT, b"1") * MANY + frame(TEXT, b"end")
    with closing(Scripted(reply, cut=True, ssl=write_certificates(tmp_path))) as server:
        keys = {"url": server.url.replace("ws", "wss"), "send": "x", "tls": {"ca": "ca.pem"}}
        assert rig(websocket=keys, until="value == 'end'", count=1)["records"] == MANY + 1


def test_a_backlog_that_comes_with_the_handshake_is_counted_whole(rig):
    with closing(Scripted(greeting=frame(TEXT, b"x") * 5000 + frame(TEXT, b"end"))) as server:
        result = rig(websocket=server.url, until="value == 'end'", count=1)
    assert (result["records"], result["bytes"]) == (5001, 5003)


@pytest.mark.parametrize("secure", [False, True])
def test_over_http2(rig, turns, tmp_path, secure):
    def answer(request):
        request.raw((HEADERS, 4, [(":status", "200"), ("content-type", "text/event-stream")]))
        request.session.transport.write(http2_frame(DATA, 0, request.stream, b"data:1\n\n") * MANY)
        request.raw((DATA, 1, b""))
        if secure:
            request.session.transport.close()

    context = write_certificates(tmp_path)
    context.set_alpn_protocols(["h2"])
    keys = {"version": 2, "events": True} | ({"tls": {"ca": "ca.pem"}} if secure else {})
    with closing(Http2Server(answer, tls=context if secure else None)) as server:
        result = rig(http={"url": server.url, **keys}, count=1)
    assert (result["records"], result["bytes"]) == (MANY, MANY)
    assert secure or max(turns) < 20_000

"""What the `http` driver makes of what a server sends."""

import asyncio
import socket
import struct

import pytest

from runner.results.failures import SetupFailure
from tests.servers import OK, behind_a_silent_address, in_pieces

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
KIB_CHUNK = b"400\r\n" + b"x" * 1024 + b"\r\n"


def test_a_connection_is_kept_alive(rig, serve):
    server = serve()
    result = rig(http=server.url, count=50, concurrency=2)
    assert (result["ok"], result["bytes"], result["records"]) == (50, 100, 50)
    assert (len(server.seen), server.connections) == (50, 2)
    assert result["by_target"] == {server.url: {"ops": 50, "ok": 50, "errors": 0}}


def test_a_body_is_counted_and_timed(rig, serve):
    server = serve(in_pieces(CHUNKED + KIB_CHUNK, KIB_CHUNK, KIB_CHUNK + b"0\r\n\r\n", gap=0.1))
    result = rig(http=server.url, count=1, concurrency=1)
    assert (result["ok"], result["bytes"]) == (1, 3072)
    assert result["latency_ms"]["min"] >= 300


@pytest.mark.parametrize(
    ("answer", "size", "connections"),
    [
        (in_pieces(*(OK[n : n + 1] for n in range(len(OK))), gap=0.001), 2, 1),
        (CHUNKED + b"3;x=y\r\nabc\r\n0\r\nTrailer: 1\r\n\r\n", 3, 1),
        (b"HTTP/1.1 204 No Content\r\n\r\n", 0, 1),
        (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", 0, 1),
        (b"HTTP/1.1 302 Found\r\nLocation: /there\r\nContent-Length: 0\r\n\r\n", 0, 1),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + OK, 2, 1),
        (in_pieces(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", OK), 2, 1),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", 2, 3),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", 2, 3),
        (b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok", 2, 1),
        (in_pieces(b"HTTP/1.0 200 OK\r\n\r\nto the ", b"close", close=True), 12, 3),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 3000000\r\n\r\n" + b"x" * 3_000_000, 3_000_000, 1),
        (OK.replace(b"\r", b""), 2, 1),
        (in_pieces(b"HTTP/1.1 200 OK\nContent-Length: 2\n\n", b"ok"), 2, 1),
        (in_pieces(b"HTTP/1.0 200 OK\n\nto the ", b"close", close=True), 12, 3),
        (b"HTTP/1.1 200 OK\r\nX: folded\r\n over\r\nContent-Length: 2\r\n\r\nok", 2, 1),
        (CHUNKED[:-2] + b"Content-Length: 9\r\n\r\n2 \r\nok\r\n0\r\n\r\n", 2, 1),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nX: y\r\ncontent-length:2\r\n\r\nok", 2, 1),
        (b"HTTP/1.1 200 OK\nContent-Length: 2, 2\n\nok", 2, 1),
        (in_pieces(b"HTTP/1.1 100 Go\r\n\r\n" + OK[:-4], b"Content-Length: 2", b"\r\n\r\no", b"k"), 2, 1),
        (OK + OK, 2, 3),
        (OK + b"HTTP/1.1 200", 2, 3),
        (OK + b"junk", 2, 3),
    ],
    ids=lambda value: repr(value[:40]) if isinstance(value, bytes) else None,
)
def test_each_way_of_framing_a_response(rig, serve, answer, size, connections):
    server = serve(answer)
    result = rig(http=server.url, count=3, concurrency=1)
    assert (result["ok"], result["bytes"], result["error_examples"]) == (3, 3 * size, {})
    assert (len(server.seen), server.connections) == (3, connections)


async def reset(seen, writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (in_pieces(CHUNKED, KIB_CHUNK, close=True), "incomplete_response"),
        (in_pieces(OK[:-1], close=True), "incomplete_response"),
        (
            in_pieces(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 9\r\n\r\nok", close=True),
            "incomplete_response",
        ),
        (in_pieces(b"HTTP/1.1 200 OK\r\nServer: x", close=True), "incomplete_response"),
        (in_pieces(b"HTTP/1.1 100 Continue\r\n\r\n", close=True), "incomplete_response"),
        (in_pieces(close=True), "connection_closed"),
        (reset, "connection_reset"),
        (b"-ERR unknown command\r\n", "bad_response"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nok", "bad_response"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: x\r\nContent-Length: x\r\n\r\nok", "bad_response"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: x\r\nX: " + b"x" * 2_000_000, "bad_response"),
        (CHUNKED + b"zz\r\n", "bad_response"),
        (b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", "bad_response"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2_000_000, "bad_response"),
        (b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", "http_404"),
        (in_pieces(b"HTTP/1.0 500 Oops\r\n\r\nto the close", close=True), "http_500"),
    ],
    ids=lambda value: repr(value[:40]) if isinstance(value, bytes) else None,
)
def test_a_bad_response_is_an_error_and_nothing_is_resent(rig, serve, answer, kind):
    server = serve(answer)
    result = rig(http=server.url, count=3, concurrency=1)
    assert (result["error_kinds"], result["bytes"], len(server.seen)) == ({kind: 3}, 0, 3)
    assert result["latency_ms"]["p99"] is None
    assert rig.ctx.failures[0].startswith(f"3 of 3 operations failed (3 {kind})")


def test_ok_chooses_the_statuses_that_succeed(rig, serve):
    async def answer(seen, writer):
        return b"HTTP/1.1 %d Reason\r\nContent-Length: 7\r\n\r\nbecause" % (200, 404, 503)[seen.number % 3]

    result = rig(http={"url": serve(answer).url, "ok": [404]}, count=6, concurrency=1, allow_errors=True)
    assert (result["ok"], result["error_kinds"]) == (2, {"http_200": 2, "http_503": 2})
    assert result["error_examples"]["http_503"] == "503 Reason: because"
    assert not rig.ctx.failures


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nContent-Length: 512\r\n\r\n", CHUNKED])
def test_the_response_to_head_has_no_body(rig, serve, head):
    async def answer(seen, writer):
        return head if seen.method == "HEAD" else OK

    server = serve(answer)
    result = rig(http={"url": server.url, "method": "${{ ['head', 'GET'][op.seq % 2] }}"}, count=6, concurrency=1)
    assert (result["ok"], result["bytes"], server.connections) == (6, 6, 1)


def test_a_late_response_is_not_taken_for_the_next(rig, serve):
    async def answer(seen, writer):
        await asyncio.sleep(0.3 if seen.number == 0 else 60)
        return OK

    result = rig(http=serve(answer).url, count=2, concurrency=1, request_timeout="200ms")
    assert result["error_kinds"] == {"timeout": 2}


def test_a_connection_that_the_server_closed_while_idle_costs_no_operation(rig, serve):
    server = serve(in_pieces(OK, b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n", close=True))
    result = rig(http=server.url, rate=2, count=2)
    assert (result["ok"], server.connections) == (2, 2)


def test_a_304_with_a_length_has_no_body(rig, serve):
    """httptools 0.6.0 waits for one."""
    server = serve(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 512\r\n\r\n")
    result = rig(http=server.url, count=2, concurrency=1, request_timeout="2s")
    assert (result["ok"], result["bytes"], server.connections) == (2, 0, 1)


@pytest.mark.parametrize(
    ("end", "kind"),
    [
        (in_pieces(close=True), "idle_connection_closed"),
        (reset, "idle_connection_closed"),
        (in_pieces(b"", gap=0.3, close=True), "connection_closed"),
    ],
)
def test_a_close_that_crosses_a_request_has_its_own_kind_and_nothing_is_resent(rig, serve, end, kind):
    async def answer(seen, writer):
        return await end(seen, writer) if seen.number == 1 else OK

    server = serve(answer)
    result = rig(http=server.url + "/${{ op.seq }}", count=3, concurrency=1)
    assert (result["error_kinds"], [seen.target for seen in server.seen]) == ({kind: 1}, ["/0", "/1", "/2"])
    assert ("keepalive_timeout" in rig.ctx.failures[0]) == (kind == "idle_connection_closed")


REFUSED = CHUNKED.replace(b"200 OK", b"403 No")


@pytest.mark.parametrize(
    "answer",
    [
        REFUSED + b"7\r\nbad tok\r\n2\r\nen\r\n0\r\n\r\n",
        REFUSED + b"9\r\nbad token\r\n0\r\n\r\njunk",
        in_pieces(REFUSED, b"7\r\nbad tok\r\n", b"2\r\nen\r\n", b"0\r\n\r\n"),
        in_pieces(b"HTTP/1.1 403 No\r\nContent-", b"Length: 9\r\n\r\nbad to", b"ken"),
        in_pieces(b"HTTP/1.0 403 No\r\n\r\nbad ", b"token", close=True),
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 403 No\r\nContent-Length: 9\r\n\r\nbad token",
    ],
    ids=["chunks", "junk", "chunks apart", "pieces", "to the close", "after 100"],
)
def test_an_example_is_the_status_and_the_body_however_they_came(rig, serve, answer):
    result = rig(http=serve(answer).url, count=1, concurrency=1)
    assert result["error_examples"] == {"http_403": "403 No: bad token"}


def test_an_example_that_is_cut_says_so(rig, serve):
    result = rig(http=serve(b"HTTP/1.1 500 Oops\nContent-Length: 300\n\n" + b"x" * 300).url, count=1)
    assert result["error_examples"] == {"http_500": f"500 Oops: {'x' * 200}…"}


def test_an_address_that_drops_packets_is_passed_over(rig, serve):
    with behind_a_silent_address(serve().port) as address:
        assert rig(http=f"http://{address}/", count=10, concurrency=2)["ok"] == 10


def test_no_first_connection_is_a_setup_failure(rig, serve):
    server = serve()
    server.stop()
    with pytest.raises(SetupFailure, match=f"cannot connect to 127.0.0.1:{server.port}: Connection refused; check"):
        rig(http=server.url, count=1)


def test_operations_rotate_over_targets(rig, serve):
    servers = [serve(), serve(), serve()]
    result = rig(http={"url": [each.url + "/" for each in servers], "path": "/k/${{ op.seq }}"}, count=30)
    assert [len(each.seen) for each in servers] == [10, 10, 10]
    assert sorted(seen.target for each in servers for seen in each.seen) == sorted(f"/k/{n}" for n in range(30))
    assert result["by_target"][servers[0].url + "/k/${{ op.seq }}"]["ok"] == 10


def test_a_target_that_is_down_is_skipped_until_it_returns(rig, serve):
    up, down = serve(), serve()
    down.stop()

    async def revive(ctx):
        await asyncio.sleep(0.3)
        down.start()
        while not down.seen:
            await asyncio.sleep(0.01)
        ctx.stopping.set()

    result = rig(http=[up.url, down.url], rate=100, during=revive)
    assert result["errors"] == 0
    assert result["by_target"][up.url]["ok"] == len(up.seen) >= 20
    assert result["by_target"][down.url]["ok"] == len(down.seen) >= 1
    assert "A target was down when the load started" in rig.ctx.warnings[0]

"""RFC 6455, against a server whose every byte is chosen."""

from contextlib import closing

import pytest

from runner.results.failures import SetupFailure
from tests.load.drivers.websocket.servers import BINARY, CLOSE, CONTINUATION, PING, PONG, TEXT, Scripted, frame
from tests.support import eventually

E_ACUTE = "é".encode()


@pytest.fixture
def load(rig):
    def run(server, **keys):
        with closing(server):
            return rig(websocket={"url": server.url, "send": "x"}, **{"count": 2, "concurrency": 1} | keys)

    return run


def test_fragments_are_one_message_whatever_stands_between_them(load):
    server = Scripted(
        frame(TEXT, b"caf" + E_ACUTE[:1], fin=False)
        + frame(PING, b"there?")
        + frame(PONG, b"unasked")
        + frame(CONTINUATION, fin=False)
        + frame(CONTINUATION, E_ACUTE[1:])
    )
    result = load(server, expect="value == 'café'")
    assert (result["ok"], result["records"], result["bytes"], server.connections) == (2, 2, 12, 1)
    assert server.frames.count((PONG, b"there?")) == 2
    assert server.frames[-1] == (CLOSE, (1000).to_bytes(2))


@pytest.mark.parametrize(
    ("reply", "kind", "says", "our_code"),
    [
        (frame(CLOSE, (4001).to_bytes(2) + b"go away"), "websocket_closed", "code 4001: go away", 1000),
        (frame(CLOSE), "websocket_closed", "no code", 1000),
        (frame(TEXT, b"half", fin=False) + frame(CLOSE, (1000).to_bytes(2)), "websocket_closed", "code 1000", 1000),
        (frame(TEXT, b"\xff"), "bad_response", "not UTF-8", 1007),
        (frame(CONTINUATION, b"x"), "bad_response", "out of order", 1002),
        (frame(TEXT, b"x", fin=False) + frame(TEXT, b"x"), "bad_response", "out of order", 1002),
        (frame(TEXT, b"x", rsv=4), "bad_response", "extension", 1002),
        (frame(3, b"x"), "bad_response", "opcode", 1002),
        (frame(PING, fin=False), "bad_response", "fragmented control", 1002),
        (b"\x81\x81mask!", "bad_response", "masked", 1002),
        (b"\x82\x7f" + (2**40).to_bytes(8), "reply_too_large", "16 MiB", 1009),
        (frame(BINARY, bytes(2**24), fin=False) + frame(CONTINUATION, b"x"), "reply_too_large", "16 MiB", 1009),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_close_or_a_broken_frame_fails_the_operation(rig, reply, kind, says, our_code):
    with closing(Scripted(reply)) as server:
        result = rig(websocket={"url": server.url, "send": "x"}, count=2, concurrency=1)
        eventually(lambda: (CLOSE, our_code) in [(opcode, int.from_bytes(data[:2])) for opcode, data in server.frames])
    assert (result["error_kinds"], server.connections) == ({kind: 2}, 2)
    assert says in str(result["error_examples"])


@pytest.mark.parametrize("reply", [b"", frame(TEXT, b"whole")[:-1], frame(TEXT, b"half", fin=False)])
def test_a_cut_is_an_error(load, reply):
    assert load(Scripted(reply, cut=True))["error_kinds"] == {"connection_reset": 2}


def test_a_later_operation_on_a_socket_fails_as_the_first_would(load):
    good = frame(TEXT, b"ok")
    result = load(Scripted(good, frame(CLOSE), good, b"", good, good), count=6, request_timeout="300ms")
    assert (result["ok"], result["bytes"], result["error_kinds"]) == (4, 12, {"websocket_closed": 1, "timeout": 1})


def test_a_ping_is_no_reply(load):
    assert load(Scripted(frame(PING) + frame(PONG)), request_timeout="50ms")["error_kinds"] == {"timeout": 2}


def test_a_close_after_the_reply_only_needs_a_new_socket(load):
    server = Scripted(frame(TEXT, b"bye") + frame(CLOSE, (1000).to_bytes(2)))
    assert (load(server, count=3)["ok"], server.connections) == (3, 3)


def test_a_second_reply_that_came_with_the_first_is_not_the_next_operations(load):
    server = Scripted(frame(TEXT, b"one") + frame(TEXT, b"two"))
    result = load(server)
    assert (result["ok"], result["error_kinds"]) == (1, {"unexpected_message": 1})


def test_a_message_that_had_begun_before_an_operation_is_not_its_reply(load):
    result = load(Scripted(frame(TEXT, b"one") + frame(TEXT, b"left", fin=False), frame(CONTINUATION, b"over")))
    assert (result["ok"], result["error_kinds"]) == (1, {"unexpected_message": 1})


@pytest.mark.slow
def test_a_server_that_never_pongs_can_still_be_loaded(load):
    result = load(Scripted(frame(TEXT, b"x"), pongs=False))
    assert result["ok"] == 2
    assert "no pong" in str(result["warnings"])


def test_a_server_that_is_no_websocket_is_named(rig, serve):
    with pytest.raises(SetupFailure, match="answered with 200 OK, and not with a WebSocket"):
        rig(websocket={"url": serve().url.replace("http", "ws"), "send": "x"}, count=1)


def test_a_handshake_that_is_never_answered_times_out(rig, serve):
    result = rig(websocket=serve(b"").url.replace("http", "ws"), count=2, concurrency=1, request_timeout="50ms")
    assert result["error_kinds"] == {"timeout": 2}

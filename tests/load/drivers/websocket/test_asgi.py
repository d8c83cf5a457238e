"""WebSockets to Starlette under uvicorn, directly and through nginx."""

import asyncio
import json
import subprocess
from contextlib import ExitStack, closing

import pytest

from runner.results.failures import Failure, SetupFailure
from tests.certificates import write_certificates
from tests.load.drivers.websocket.servers import Asgi, echo, ticks
from tests.sabotage.systems import Absent
from tests.support import eventually, need

SLOW_S = 0.05
ONE = {"concurrency": 1}


@pytest.fixture
def asgi():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(closing(Asgi(*args, **options)))


async def slow_echo(websocket, message):
    await asyncio.sleep(SLOW_S)
    await echo(websocket, message)


@pytest.mark.parametrize(
    ("send", "seen"),
    [
        ("né ${{ op.seq }}", ["né 0", "né 1"]),
        ({"id": "${{ op.seq }}", "tags": ["a"]}, ['{"id":0,"tags":["a"]}', '{"id":1,"tags":["a"]}']),
        ("${{ op.seq }}", ["0", "1"]),
        ("", ["", ""]),
    ],
)
def test_text_and_json_go_over_one_socket(rig, asgi, send, seen):
    server = asgi()
    result = rig(websocket={"url": server.url, "send": send}, count=2, **ONE)
    assert (server.seen, len(server.sockets)) == (seen, 1)
    assert (result["ok"], result["records"], result["bytes"]) == (2, 2, 2 * len("".join(seen).encode()))
    assert eventually(lambda: server.goodbyes) == [1000]


def test_bytes_go_as_a_binary_message(rig, asgi):
    server = asgi()
    result = rig(websocket={"url": server.url, "send": "${{ payload('1MiB') }}"}, count=2, **ONE)
    assert [(type(each), len(each)) for each in server.seen] == [(bytes, 2**20)] * 2
    assert result["bytes"] == 4 * 2**20


def test_the_handshake_has_the_query_headers_auth_subprotocols_and_tls(rig, asgi, tmp_path):
    write_certificates(tmp_path)
    server = asgi(ssl_certfile=tmp_path / "cert.pem", ssl_keyfile=tmp_path / "key.pem")
    keys = {"url": server.url + "/a;b/${{ op.worker }}", "query": {"q": "a&b"}, "headers": {"Origin": "http://x"}}
    keys |= {"auth": {"bearer": "a-long-token"}, "subprotocols": ["chat.v1", "chat.v2"], "send": "x"}
    expect = "headers['sec-websocket-protocol'] == 'chat.v2' and status_code == 101"
    assert rig(websocket=keys | {"tls": {"ca": "ca.pem"}}, expect=expect, count=6, concurrency=2)["ok"] == 6
    assert sorted(each.url.path for each in server.sockets) == ["/ws/a;b/0", "/ws/a;b/1"]
    first = server.sockets[0]
    assert (first.query_params["q"], first.headers["origin"]) == ("a&b", "http://x")
    assert first.headers["authorization"] == "Bearer a-long-token"
    assert rig(websocket=keys, count=1)["error_kinds"] == {"tls": 1}


def test_a_refused_handshake_or_subprotocol_is_an_error(rig, asgi):
    url = asgi().url
    assert rig(websocket=url + "?refuse=1", count=1)["error_kinds"] == {"http_403": 1}
    with pytest.raises(SetupFailure, match="chose no subprotocol, and was offered mqtt"):
        rig(websocket={"url": url, "subprotocols": ["mqtt"], "send": "x"}, count=1)


def test_a_url_that_changes_gets_a_new_socket_and_the_old_one_is_closed(rig, asgi):
    server = asgi()
    assert rig(websocket={"url": server.url + "/${{ op.seq }}", "send": "x"}, count=3, **ONE)["ok"] == 3
    eventually(lambda: server.goodbyes == [1000] * 3)


def test_sockets_are_spread_over_the_urls_that_are_up(rig, asgi):
    servers = asgi(), asgi()
    with closing(Absent()) as absent:
        urls = [servers[0].url, f"ws://127.0.0.1:{absent.port}/", servers[1].url]
        result = rig(websocket={"url": urls, "send": "x"}, count=40, concurrency=4)
    assert (result["ok"], [len(each.sockets) for each in servers]) == (40, [2, 2])
    assert [result["by_target"][each.url]["ok"] for each in servers] == [len(each.seen) for each in servers]


@pytest.mark.parametrize("path", ["", "/${{ op.seq }}"], ids=["opened-before", "opened-by-each"])
def test_a_greeting_is_not_the_first_reply(rig, asgi, path):
    server = asgi(slow_echo, lambda websocket: websocket.send_text("hello"))
    result = rig(websocket={"url": server.url + path, "send": "x"}, expect="value == 'x'", count=2, **ONE)
    assert (result["ok"], result["latency_ms"]["min"] > 900 * SLOW_S) == (2, True)


def test_a_reply_that_comes_after_its_timeout_is_not_the_next_ones(rig, asgi):
    server = asgi(slow_echo)
    result = rig(websocket={"url": server.url, "send": "x"}, count=4, request_timeout="30ms", **ONE)
    assert result["error_kinds"] == {"timeout": 4}


@pytest.mark.parametrize("until", [{}, {"until": "value == 'x'"}, {"until": "records == 1"}])
def test_a_closed_loop_that_lived_on_leftovers_fails(rig, asgi, until):
    """Each operation finds a message waiting, so none comes between two of them."""

    async def answer_twice(websocket, message):
        await slow_echo(websocket, message)
        await slow_echo(websocket, message)

    with pytest.raises(Failure, match="more replies than it had sent messages"):
        rig(websocket={"url": asgi(answer_twice).url, "send": "x"}, count=2, **ONE, **until)


def test_an_until_that_knows_its_own_reply_passes_over_the_rest(rig, asgi):
    async def answer_with_more(websocket, message):
        await slow_echo(websocket, message)
        await echo(websocket, message)
        await echo(websocket, '{"news": 1}')

    keys = {"url": asgi(answer_with_more).url, "send": {"id": "${{ op.seq }}"}}
    result = rig(websocket=keys, parse="json", until="value.id == op.seq", count=3, **ONE)
    assert (result["ok"], result["latency_ms"]["min"] > 900 * SLOW_S) == (3, True)


def test_a_reply_in_parts_is_counted_and_timed(rig, asgi):
    result = rig(websocket={"url": asgi(ticks).url, "send": "x"}, parse="json", until="value.n == 4", count=2, **ONE)
    assert (result["ok"], result["records"], result["latency_ms"]["min"] > 75) == (2, 10, True)
    assert result["first_message_ms"]["min"] < result["latency_ms"]["min"]
    assert result["message_gap_ms"]["max"] > 15


def test_the_rest_of_a_reply_that_failed_is_not_the_next_ones(rig, asgi):
    keys = {"url": asgi(ticks).url, "send": "x"}
    result = rig(websocket=keys, parse="json", expect="value.n != 1", until="value.n == 4", count=2, **ONE)
    assert result["error_kinds"] == {"expect": 2}


def test_without_send_an_operation_waits_for_the_next_message(rig, asgi):
    result = rig(websocket=asgi(greet=ticks).url, parse="json", until="value.n == 4", count=1, **ONE)
    assert (result["ok"], result["records"]) == (1, 5)


def test_a_flow_shares_its_cookies_and_its_socket_and_opens_again_when_that_is_lost(rig, asgi):
    async def answer(websocket, message):
        if message == "login":
            websocket.state.user = websocket.cookies["sid"]
        if message == "2":
            await websocket.close(1012)
        else:
            await websocket.send_text(json.dumps({"user": getattr(websocket.state, "user", None)}))

    server = asgi(answer)
    login = [{"http": f"http://127.0.0.1:{server.port}/login?user=ann"}]
    login.append({"id": "hello", "websocket": {"url": server.url, "send": "login"}, "parse": "json"})
    ask = {"id": "ask", "websocket": {"url": server.url, "send": "${{ op.seq }}"}, "parse": "json"}
    ask["expect"] = "value.user == hello.value.user == 'session-of-ann'"
    result = rig(flow={"open": login, "steps": [ask]}, count=5, **ONE)
    assert (result["by_name"]["ask"]["ok"], result["error_kinds"]) == (4, {"websocket_closed": 1})
    assert server.seen == ["login", "0", "1", "2", "login", "3", "4"]


def test_a_mix_has_it_as_an_entry(rig, asgi):
    server = asgi()
    mix = {name: {"websocket": {"url": server.url, "send": name}, "expect": f"value == '{name}'"} for name in "ab"}
    by_name = rig(mix=mix, count=20, concurrency=2)["by_name"]
    assert [by_name[name]["ok"] for name in "ab"] == [server.seen.count(name) for name in "ab"]
    assert len(server.seen) == 20


@pytest.mark.slow
def test_a_watch_subscribes_again_after_a_close(rig, asgi):
    async def answer(websocket, message):
        await ticks(websocket)
        await websocket.close(1001)

    server = asgi(answer)
    keys = {"url": server.url, "send": "subscribe"}
    result = rig(websocket=keys, watch=True, parse="json", sent_at="value.at", duration="1s", concurrency=2)
    assert (result["ok"] > 10, list(result["error_kinds"])) == (True, ["websocket_closed"])
    assert result["lag_ms"]["min"] > 495
    assert len(server.seen) > 2


@pytest.mark.slow
def test_a_watch_of_a_server_that_only_pings_fails(rig, asgi):
    assert rig(websocket=asgi(ws_ping_interval=0.05).url, watch=True, duration="300ms", **ONE)["ok"] == 0
    assert rig.ctx.failures


NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    access_log off; proxy_http_version 1.1; proxy_read_timeout 1s;
    server {
        listen 127.0.0.1:%d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {
            proxy_pass http://127.0.0.1:%d;
            proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
        }
    }
}
"""


@pytest.mark.slow
def test_through_nginx_only_a_server_that_answers_passes(rig, asgi, tmp_path):
    need("nginx")
    write_certificates(tmp_path)
    server = asgi(lambda websocket, message: asyncio.sleep(0) if message == "ignored" else echo(websocket, message))
    with closing(Absent()) as free:
        (tmp_path / "nginx.conf").write_text(NGINX % (free.port, server.port))
    keys = {"url": f"wss://127.0.0.1:{free.port}/ws/${{{{ op.worker }}}}", "tls": {"ca": "ca.pem"}}
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            eventually((tmp_path / "nginx.pid").exists)
            numbered = keys | {"send": "n${{ op.seq }}"}
            assert rig(websocket=numbered, expect="value == 'n' ~ op.seq", count=200, concurrency=4)["ok"] == 200
            assert rig(websocket=keys | {"send": "ignored"}, count=1)["error_kinds"] == {"connection_reset": 1}
            server.close()
            assert rig(websocket=numbered, count=1)["error_kinds"] == {"http_502": 1}
        finally:
            nginx.kill()


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("http://127.0.0.1:1/", "must start with ws:// or wss://"),
        ("'ws://:1/'", "like ws://127.0.0.1:8080/path"),
        ("{url: 'ws://127.0.0.1:1/', headers: {Sec-WebSocket-Protocol: a}}", "list them in `subprotocols`"),
        ("{url: 'ws://127.0.0.1:1/', subprotocols: ['a, b']}", "one name with no space or comma"),
        ("{url: 'ws://u:p@127.0.0.1:1/', auth: {bearer: t}}", "keep one"),
    ],
)
def test_mistakes_are_found_by_validate(cli, keys, says):
    assert says in cli.refused(f"steps:\n  - load:\n      count: 1\n      websocket: {keys}\n")

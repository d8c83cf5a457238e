"""`version: 2` against a server whose frames a test chooses."""

import asyncio
import struct

import hpack
import pytest
from h2.settings import SettingCodes
from hypothesis import given
from hypothesis import strategies as st

from runner.expr import ExprError
from runner.load.drivers.http2.decoding import pairs_in
from runner.load.drivers.http2.frames import (
    CANCEL,
    CONTINUATION,
    DATA,
    GOAWAY,
    HEADERS,
    PUSH_PROMISE,
    REFUSED_STREAM,
    RST_STREAM,
    WORD,
)
from runner.results.failures import SetupFailure
from tests.certificates import write_certificates
from tests.http2 import Http2Server, Request, block

OK = (":status", "200")
BODY = (DATA, 1, b"ok")


def head(*headers, end=False):
    return HEADERS, 4 | end, list(headers)


def reset(code):
    return RST_STREAM, 0, WORD.pack(code)


def goaway(last, code=0):
    return GOAWAY, 0, struct.pack(">II", last, code)


@pytest.fixture
def h2():
    servers = []
    yield lambda *args, **keys: servers.append(Http2Server(*args, **keys)) or servers[-1]
    for server in servers:
        server.close()
        assert server.objections == []


@pytest.fixture
def load(rig):
    def run(server, http=None, path="/", **keys):
        return rig(http={"url": server.url + path, "version": 2, **(http or {})}, **{"concurrency": 1} | keys)

    return run


def outcome(result):
    return {"ok": result["ok"]} | result["error_kinds"]


@pytest.mark.parametrize("keys", [{}, {"expect": "value == 'ok'"}])
@pytest.mark.parametrize("listed", [1, 3])
def test_workers_share_one_connection_for_each_entry(load, h2, listed, keys):
    server = h2()
    result = load(server, {"url": [server.url] * listed}, count=60, concurrency=8, **keys)
    assert (outcome(result), result["bytes"], result["warnings"]) == ({"ok": 60}, 120, [])
    assert [len(session.requests) for session in server.sessions] == [60 // listed] * listed


def test_a_request_has_all_its_parts(load, h2):
    server = h2()
    headers = {"X-Long": "~" * 40_000, "Host": "shop.example", "X-${{ op.seq }}": "v", "TE": "trailers"}
    http = {"method": "PUT", "query": {"q": "a b"}, "headers": headers, "auth": {"bearer": "t"}, "json": [1]}
    assert outcome(load(server, http, path="/a/${{ op.seq }}", count=2)) == {"ok": 2}
    assert server.seen[1].body == b"[1]"
    assert server.seen[1].headers == {
        ":method": "PUT", ":scheme": "http", ":path": "/a/1?q=a%20b", ":authority": "shop.example",
        "user-agent": "runner", "accept": "*/*", "authorization": "Bearer t", "content-type": "application/json",
        "x-long": "~" * 40_000, "x-1": "v", "te": "trailers", "content-length": "3",
    }  # fmt: skip
    assert outcome(load(server, {"headers": {"X-Long": "~" * 40_000}}, count=2)) == {"ok": 2}


def test_a_header_that_turns_out_to_be_the_connections_is_not_sent(load, h2):
    server = h2()
    with pytest.raises(Exception, match="HTTP/2 has no header Upgrade"):
        load(server, {"headers": {"${{ 'upgrade' if op.seq >= 0 }}": "x"}}, count=1)
    with pytest.raises(ExprError, match="keep_alive: false"):
        load(server, {"headers": {"Connection": "close"}}, count=1)
    assert server.seen == []


def test_without_keep_alive_each_request_has_a_connection(load, h2):
    server = h2()
    result = load(server, {"keep_alive": False}, count=12, concurrency=3)
    assert (outcome(result), result["warnings"]) == ({"ok": 12}, [])
    assert [len(session.requests) for session in server.sessions] == [0] + [1] * 12


SPLIT = block([OK, ("a", "b")])
WHOLE = {
    "1xx": [head((":status", "100")), head((":status", "103"), ("link", "a")), head(OK), BODY],
    "trailers": [head(OK, ("content-length", "2")), (DATA, 0, b"ok"), head(("sum", "1"), end=True)],
    "padding": [(HEADERS, 0x2C, b"\2" + bytes(5) + SPLIT + bytes(2)), (DATA, 9, b"\3ok\0\0\0")],
    "continuation": [(HEADERS, 0, SPLIT[:3]), (CONTINUATION, 4, SPLIT[3:]), BODY],
    "unknown frame": [head(OK), (77, 0, b"?"), (DATA, 0, b"o"), (DATA, 0, b"k"), (DATA, 1, b"")],
    "reset afterwards": [head(OK), BODY, reset(0)],
}
BROKEN = {
    "short": ("incomplete_response", head(OK, ("content-length", "3")), BODY),
    "no body": ("incomplete_response", head(OK, ("content-length", "3"), end=True)),
    "cut": ("incomplete_response", head(OK), (DATA, 0, b"o"), reset(0)),
    "refused too late": ("incomplete_response", head(OK), reset(REFUSED_STREAM)),
    "disowned": ("incomplete_response", head(OK), goaway(0)),
    "reset": ("stream_reset", reset(2)),
    "refused": ("stream_refused", reset(REFUSED_STREAM)),
    "long": ("bad_response", head(OK, ("content-length", "1")), BODY),
    "two lengths": ("bad_response", head(OK, ("content-length", "2"), ("content-length", "3")), BODY),
    "body of a 204": ("bad_response", head((":status", "204")), BODY),
    "no headers": ("bad_response", BODY),
    "no status": ("bad_response", head(("a", "b")), BODY),
    "two statuses": ("bad_response", head(OK, OK), BODY),
    "odd status": ("bad_response", head((":status", "2000")), BODY),
    "only 1xx": ("bad_response", head((":status", "100"), end=True)),
    "101": ("bad_response", head((":status", "101")), head(OK), BODY),
    "two heads": ("bad_response", head(OK), head(OK, end=True)),
    "open trailers": ("bad_response", head(OK), head(("a", "b")), BODY),
    "upper case": ("bad_response", head(OK, ("A", "b")), BODY),
    "connection": ("bad_response", head(OK, ("connection", "close")), BODY),
    "line break": ("bad_response", head(OK, ("a", "b\r\nset-cookie: c=d")), BODY),
    "push": ("bad_response", (PUSH_PROMISE, 4, bytes(4))),
    "no such index": ("bad_response", (HEADERS, 5, b"\xff\x01")),
    "cut block": ("bad_response", (HEADERS, 5, SPLIT[:-1])),
    "503": ("http_503", head((":status", "503")), BODY),
}


@pytest.mark.parametrize("name", WHOLE)
def test_each_way_of_framing_a_response(load, h2, name):
    server = h2(lambda request: request.raw(*WHOLE[name]))
    result = load(server, count=3, expect="value == 'ok' and status_code == 200")
    assert (outcome(result), result["bytes"], len(server.sessions)) == ({"ok": 3}, 6, 1)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_response_fails_once_and_is_not_asked_for_again(load, h2, name):
    kind, *parts = BROKEN[name]
    server = h2(lambda request: request.raw(*parts) if request.path == "/1" else request.reply())
    result = load(server, path="/${{ op.seq }}", count=3, allow_errors=True)
    assert outcome(result) == {"ok": 2, kind: 1}
    assert [request.path for request in server.seen] == ["/0", "/1", "/2"]
    assert name != "503" or result["error_examples"] == {kind: "503: ok"}


@pytest.mark.parametrize(("method", "status"), [("HEAD", "200"), ("GET", "304")])
def test_a_length_may_describe_a_body_that_is_not_sent(load, h2, method, status):
    server = h2(lambda request: request.raw(head((":status", status), ("content-length", "9"), end=True)))
    result = load(server, {"method": method}, count=2)
    assert (outcome(result), result["bytes"]) == ({"ok": 2}, 0)


@pytest.mark.parametrize(("parts", "kind"), [([], "connection_closed"), ([head(OK)], "incomplete_response")])
def test_what_a_lost_connection_carried_is_not_sent_again(load, h2, parts, kind):
    def answer(request):
        request.raw(*parts, goaway(request.stream, 2))
        request.session.transport.close()

    server = h2(answer)
    result = load(server, count=3, allow_errors=True)
    assert (outcome(result), len(server.seen)) == ({"ok": 0, kind: 3}, 3)
    assert "GOAWAY" in result["error_examples"][kind]


def test_goaway_moves_only_what_was_not_processed_however_often(load, h2):
    processed = []

    def answer(request):
        processed.append(request.path)
        request.raw(goaway(request.stream), head(OK), BODY)
        request.session.deaf = True

    result = load(h2(answer), path="/${{ op.seq }}", count=12, concurrency=6)
    assert (outcome(result), sorted(processed)) == ({"ok": 12}, sorted(f"/{n}" for n in range(12)))
    assert "unprocessed" in result["warnings"][0]


def test_a_server_that_takes_no_request_is_not_asked_for_ever(load, h2):
    server = h2(lambda request: request.raw(goaway(0)))
    assert (outcome(load(server, count=1, allow_errors=True)), len(server.seen)) == ({"ok": 0, "stream_refused": 1}, 2)


@pytest.mark.parametrize("pace", [{}, {"rate": 200}])
def test_a_limit_on_streams_makes_more_connections_and_no_queue(load, h2, pace):
    def answer(request):
        if len(server.seen) == 7:
            for each in server.seen:
                each.reply()

    server = h2(answer, {SettingCodes.MAX_CONCURRENT_STREAMS: 2})
    result = load(server, count=7, concurrency=7, request_timeout="5s", **pace)
    assert (outcome(result), len(server.sessions)) == ({"ok": 7}, 4)
    assert any("to 2 requests at once" in warning for warning in result["warnings"])


def test_a_server_that_allows_no_stream_gets_no_flood_of_connections(load, h2):
    server = h2(settings={SettingCodes.MAX_CONCURRENT_STREAMS: 0})
    result = load(server, count=2, concurrency=2, request_timeout="50ms", allow_errors=True)
    assert (outcome(result), len(server.sessions)) == ({"ok": 0, "timeout": 2}, 1)


@pytest.mark.slow
def test_a_timeout_cancels_its_stream_and_no_other(load, h2):
    async def answer(request):
        if request.path != "/0":
            await asyncio.sleep(0.02)
            request.reply()

    server = h2(answer)
    result = load(server, path="/${{ op.seq }}", count=50, concurrency=2, request_timeout="700ms", allow_errors=True)
    assert (outcome(result), server.resets, len(server.sessions)) == ({"ok": 49, "timeout": 1}, [CANCEL], 1)


@pytest.mark.slow
def test_a_silent_connection_is_replaced(load, h2):
    def answer(request):
        request.session.deaf = request.session.number == 0
        if not request.session.deaf:
            request.reply()

    server = h2(answer)
    result = load(server, count=10, concurrency=2, request_timeout="500ms", allow_errors=True)
    assert (outcome(result), len(server.sessions)) == ({"ok": 8, "timeout": 2}, 2)


def test_uploads_keep_within_narrow_windows(load, h2):
    server = h2(settings={SettingCodes.INITIAL_WINDOW_SIZE: 5000, SettingCodes.HEADER_TABLE_SIZE: 0})
    result = load(server, {"body": "ab" * 50_000}, count=4, concurrency=3)
    assert (outcome(result), result["bytes"]) == ({"ok": 4}, 4 * 100_002)
    assert {request.body for request in server.seen} == {b"ab" * 50_000}


def test_an_upload_that_is_accepted_early_lasts_until_it_is_sent(load, h2):
    server = h2(early=True)
    assert outcome(load(server, {"body": "x" * 300_000}, count=3)) == {"ok": 3}
    assert [len(request.body) for request in server.seen[:2]] == [300_000] * 2


@pytest.mark.parametrize(("status", "after"), [("200", [reset(0)]), ("413", [])])
def test_what_the_server_stopped_of_an_upload_is_not_counted(load, h2, status, after):
    server = h2(lambda request: request.raw(head((":status", status), end=True), *after), early=True, reads=False)
    result = load(server, {"body": "x" * 300_000, "ok": [200, 413]}, count=1)
    assert (outcome(result), result["bytes"]) == ({"ok": 1}, 65_535)


def test_a_server_that_stops_offering_http2_is_an_error_that_says_so(load, h2):
    def answer(request):
        server.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
        request.raw(goaway(request.stream), head(OK), BODY)

    server = h2(answer)
    assert outcome(load(server, count=3, allow_errors=True)) == {"ok": 1, "no_http2": 2}


def test_a_flow_has_cookies_redirects_and_a_connection_for_each_user(rig, h2):
    def answer(request):
        if request.path == "/login":
            request.reply(303, headers=[("set-cookie", f"sid={request.body.decode()}"), ("location", "/me")])
        else:
            request.reply(body=b'{"cookie": "%b"}' % request.headers["cookie"].encode(), headers=[("x-a", "b")])

    server = h2(answer)
    login = {"url": f"{server.url}/login", "version": 2, "body": "${{ op.seq }}", "follow_redirects": True}
    again = {"url": f"{server.url}/again", "version": 2}
    steps = [
        {"id": "me", "http": login, "parse": "json", "expect": "value.cookie == 'sid=' ~ op.seq"},
        {"http": again, "parse": "json", "expect": ["value == me.value", "headers['x-a'] == 'b'"]},
    ]
    assert outcome(rig(flow={"steps": steps}, count=9, concurrency=3)) == {"ok": 9}
    assert len({request.session for request in server.seen}) == 3


def test_a_mix_and_a_flow_can_have_both_versions(rig, h2, serve):
    new, old = h2(), serve(b"HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\nContent-Length: 0\r\n\r\n")
    steps = [{"http": old.url}, {"http": {"url": f"{new.url}/flow", "version": 2}}]
    mix = {"plain": {"http": {"url": new.url, "version": 2}}, "flow": {"flow": {"steps": steps}}}
    assert outcome(rig(mix=mix, count=40, concurrency=2)) == {"ok": 40}
    assert {(request.path, request.headers.get("cookie")) for request in new.seen} == {("/", None), ("/flow", "a=b")}


EVENTS = head(OK, ("content-type", "text/event-stream"))
EVENT = (DATA, 0, b"data: a\n\n")


@pytest.mark.parametrize(
    ("parts", "kind"),
    [
        ([EVENTS, (DATA, 0, b"da"), (DATA, 8, b"\1ta: a\n\n\0"), EVENT, head(("a", "b"), end=True)], "ok"),
        ([EVENTS, EVENT, reset(0)], "incomplete_response"),
        ([EVENTS, EVENT, (DATA, 1, b"data: cut\n")], "incomplete_response"),
        ([head(OK), EVENT], "not_events"),
        ([head((":status", "503")), EVENT, BODY], "http_503"),
    ],
)
def test_events_on_a_stream_are_whole_or_an_error(load, h2, parts, kind):
    server = h2(lambda request: request.raw(*parts))
    result = load(server, {"events": True}, count=6, concurrency=2, allow_errors=True)
    assert (outcome(result), result["records"]) == ({"ok": 0, kind: 6}, 12 if kind == "ok" else 0)
    assert len(server.sessions) == 1


def test_until_cancels_its_stream_and_keeps_the_connection(load, h2):
    server = h2(lambda request: request.raw(EVENTS, EVENT, EVENT, EVENT), {SettingCodes.MAX_CONCURRENT_STREAMS: 2})
    result = load(server, {"events": True}, until="records == 2", count=20, concurrency=2)
    assert (outcome(result), result["records"], len(server.sessions)) == ({"ok": 20}, 40, 1)
    assert set(server.resets) == {CANCEL}


@pytest.mark.slow
def test_a_watch_leaves_a_silent_connection(load, h2):
    def answer(request):
        request.raw(EVENTS, EVENT, EVENT)
        request.session.deaf = True

    async def stop_on_the_next(ctx):
        while not any(request.session.number for request in server.seen):
            await asyncio.sleep(0.01)
        ctx.stopping.set()

    server = h2(answer)
    result = load(server, {"events": True}, watch=True, request_timeout="300ms", during=stop_on_the_next)
    assert (result["error_kinds"], len(server.sessions)) == ({"timeout": 1}, 2)


@pytest.mark.parametrize("alpn", [[], ["http/1.1"]])
def test_tls_without_h2_is_an_error_that_says_so(load, h2, tmp_path, alpn):
    context = write_certificates(tmp_path)
    context.set_alpn_protocols(alpn)
    server = h2(Request.reply, tls=context)
    with pytest.raises(SetupFailure, match=r"does not offer HTTP/2 over TLS.*leave out `version: 2`$"):
        load(server, {"tls": {"ca": "ca.pem"}}, count=1)
    assert server.seen == []


@pytest.mark.slow
def test_validate_refuses_what_http2_cannot_do(cli):
    wrong = {
        "version: 3": "1.1",
        "version: 2, headers: {Connection: keep-alive}": "keep_alive: false",
        "version: 2, headers: {TE: gzip}": "only be `trailers`",
    }
    places = ("scrape: {http: {url: 'http://a', %s}}", "load: {http: {url: 'http://a', %s}, count: 1}")
    files = {
        cli.write(f"{n}-{m}.yaml", f"steps:\n  - {place % keys}"): said
        for n, (keys, said) in enumerate(wrong.items())
        for m, place in enumerate(places)
    }
    lines = cli("validate", *files, code=2).stderr.splitlines()
    for file, said in files.items():
        assert any(file.name in line and said in line for line in lines), file.name


@pytest.mark.slow
def test_probes_send_an_authority_and_notice_a_body_cut_short(cli, h2):
    def answer(request):
        if request.path == "/short":
            request.raw(*BROKEN["short"][1:])
        elif request.path == "/":
            request.reply()
        else:  # gRPC's health check, with SERVING
            serving = (DATA, 0, b"\0\0\0\0\2\x08\1")
            request.raw(head(OK, ("content-type", "application/grpc")), serving, head(("grpc-status", "0"), end=True))

    server = h2(answer)
    scenario = f"""
        params: {{v: "2"}}
        steps:
          - request: {{http: {{url: "{server.url}", version: "${{{{ params.v }}}}", headers: {{Host: a}}, body: x}}}}
          - scrape: {{grpc: {{target: "127.0.0.1:{server.port}", authority: b}}}}
          - scrape: {{http: {{url: "{server.url}/short", version: 2, headers: {{Host: c}}}}}}
    """
    cli.run(scenario, code=1)
    assert [request.headers[":authority"] for request in server.seen] == ["a", "b", "c"]


@given(
    st.lists(
        st.tuples(st.sampled_from([b":status", b"date", b"x"]) | st.binary(), st.binary(max_size=300), st.booleans())
    ),
    st.booleans(),
)
def test_a_block_read_a_field_at_a_time_is_what_hpack_wrote(fields, huffman):
    encoder = hpack.Encoder()
    encoder.header_table_size = 0
    assert pairs_in(encoder.encode(fields, huffman=huffman)) == [(name, value) for name, value, _ in fields]

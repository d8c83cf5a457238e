"""`events: true` and `watch`, against a server that sends exactly what a test says."""

import asyncio
import gzip
import time
import zlib

import pytest

from runner.load.drivers import parts
from runner.results.failures import Invalid
from tests.servers import in_pieces

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\n"
OPEN = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
ZIPPED = HEAD + b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
A = b"data: 1\n\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def data(*values):
    return chunk("".join(f"data: {value}\n\n" for value in values).encode())


def events(server, **keys):
    return {"url": server.url, "events": True, **keys}


def test_messages_are_counted_and_the_connection_is_used_again(rig, serve):
    server = serve(in_pieces(OPEN, data("a", "bb"), chunk(b": hi\n\n"), data("ccc") + END, gap=0.001))
    result = rig(http=events(server, body="four"), count=5, concurrency=1)
    assert (result["ok"], result["records"], result["bytes"], result["by_status"]) == (5, 15, 50, {"200": 5})
    assert server.connections == 2  # one was to see that the server is there
    assert (server.seen[0].method, server.seen[0].headers["accept"]) == ("POST", "text/event-stream")


BROKEN = {
    "no last chunk": ([OPEN, chunk(A)], "incomplete_response"),
    "within an event": ([OPEN, chunk(A + b"data: 2\n"), END], "incomplete_response"),
    "within an event, ended by the close": ([HEAD + b"\r\n", A + b"data: 2"], "incomplete_response"),
    "only comments": ([OPEN, chunk(b": hi\n\n"), END], "no_messages"),
    "another type": ([OPEN.replace(b"Event-Stream", b"plain"), chunk(A), END], "not_events"),
    "no type": ([b"HTTP/1.1 200 OK\r\n\r\n" + A], "not_events"),
    "an error": ([OPEN.replace(b"200", b"503"), chunk(A), END], "http_503"),
    "a success that is not 200": ([OPEN.replace(b"200", b"202"), chunk(A), END], "http_202"),
    "gzip cut short": ([ZIPPED, chunk(gzip.compress(A)[:-4]), END], "incomplete_response"),
    "not gzip": ([ZIPPED, chunk(A), END], "bad_encoding"),
    "brotli": ([ZIPPED.replace(b"gzip", b"br"), chunk(A), END], "bad_encoding"),
    "an endless line": ([ZIPPED, chunk(gzip.compress(b"data: " + b"x" * (17 << 20), 1))], "reply_too_large"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_stream_is_an_error_and_has_no_times(rig, serve, name):
    pieces, kind = BROKEN[name]
    result = rig(http=events(serve(in_pieces(*pieces, gap=0.002, close=True))), count=1, concurrency=1)
    assert result["error_kinds"] == {kind: 1}
    assert (result["records"], result["first_message_ms"]["p50"]) == (0, None)


def test_a_stream_that_never_ends_meets_its_timeout_or_the_limit(rig, serve, monkeypatch):
    server = serve(OPEN + data("x" * 600, "x" * 600))
    assert rig(http=events(server), count=1, request_timeout="50ms")["error_kinds"] == {"timeout": 1}
    monkeypatch.setattr(parts, "MAX_STREAM_BYTES", 1000)
    for keys in ({}, {"until": "records == 2"}):
        assert rig(http=events(server), count=1, **keys)["error_kinds"] == {"reply_too_large": 1}


@pytest.mark.parametrize("keys", [{}, {"until": "value == 'end'"}])
def test_a_timeout_says_how_far_its_own_reply_had_come(rig, serve, keys):
    async def answer(seen, writer):
        return OPEN + data("a", "b") if seen.number == 0 else None

    result = rig(http=events(serve(answer)), count=1, request_timeout="150ms", **keys)
    assert result["error_examples"]["timeout"].startswith("the reply had not ended within 0.15 s: message 2 came ")


def test_a_timeout_without_a_message_is_no_answer(rig, serve):
    async def answer(seen, writer):
        return OPEN if seen.number else OPEN + data("a") + END

    result = rig(http=events(serve(answer)), count=2, concurrency=1, request_timeout="150ms")
    assert (result["ok"], result["error_examples"]) == (1, {"timeout": "no answer within 0.15 s"})


@pytest.mark.parametrize("keys", [{}, {"until": "value == 'end'"}])
def test_a_reply_cannot_outlast_its_timeout_within_one_read(rig, serve, keys):
    server = serve(ZIPPED + chunk(gzip.compress(A * 500_000 + b"data: end\n\n")) + END)
    assert rig(http=events(server), count=1, request_timeout="50ms", **keys)["error_kinds"] == {"timeout": 1}


def test_a_flood_of_messages_arrives_whole(rig, serve):
    result = rig(http=events(serve(OPEN + data(*["x" * 1000] * 3000) + END)), count=2, concurrency=1)
    assert (result["ok"], result["records"]) == (2, 6000)


def test_a_compressed_message_is_read_as_it_comes(rig, serve):
    stream = zlib.compressobj(wbits=31)
    server = serve(ZIPPED + chunk(stream.compress(A) + stream.flush(zlib.Z_SYNC_FLUSH)))
    result = rig(http=events(server), until="value == '1'", count=1)
    assert (result["ok"], result["message_gap_ms"]["max"]) == (1, None)


ONE, TWO = '{"n": 1}', '{"n": 2}'
DONE = {"expect": "value.n > 0", "until": "value == '[DONE]'"}


@pytest.mark.parametrize(
    ("messages", "keys", "outcome"),
    [
        ([ONE, TWO, "[DONE]", "junk"], DONE, 2),
        ([ONE, TWO], DONE, "until"),
        (["[DONE]"], DONE, "no_messages"),
        ([ONE, "junk", "[DONE]"], DONE, "expect"),
        ([ONE, '{"n": 0}', TWO], {"expect": {"name": "each", "that": "value.n > 0"}}, "expect:each"),
        ([ONE, TWO], {"expect": "value.n == records"}, 2),
        (["{}", TWO, ONE], {"until": "value.n == 2"}, 2),
        ([ONE, TWO], {"expect": "value.n == 1", "until": "value.n == 2"}, "expect"),
        ([ONE, "junk"], {"expect": "value.n > 0", "until": "records == 2"}, "expect"),
        ([ONE, "junk", TWO], {"until": "value.n == 2"}, "parse"),
    ],
)
def test_expect_and_until_read_each_message(rig, serve, messages, keys, outcome):
    result = rig(http=events(serve(OPEN + data(*messages) + END)), parse="json", count=1, **keys)
    assert (result["records"], result["error_kinds"]) == ((0, {outcome: 1}) if type(outcome) is str else (outcome, {}))


def test_a_reply_that_ends_just_after_its_until_leaves_its_connection_for_another(rig, serve, monkeypatch):
    monkeypatch.setattr("runner.load.drivers.http.reading.LAST_BYTES_S", 60)
    server = serve(in_pieces(OPEN + data("a"), END, gap=0.002))
    assert rig(http=events(server), until="value == 'a'", count=20, concurrency=1)["ok"] == 20
    assert server.connections < 10


@pytest.mark.parametrize("keys", [{}, {"until": "records == 1"}])
def test_in_an_open_loop_the_first_message_counts_from_when_it_was_due(rig, serve, keys):
    server = serve(in_pieces(OPEN + data("a") + END, gap=0.03))
    result = rig(http=events(server), rate=1000, count=5, concurrency=1, **keys)
    assert 145 <= result["first_message_ms"]["max"] <= result["latency_ms"]["max"]


def watch(rig, server, **keys):
    return rig(http=events(server), watch=True, **{"concurrency": 1, "duration": "300ms"} | keys)


@pytest.mark.slow
def test_one_silent_stream_among_busy_ones_is_an_error(rig, serve):
    async def answer(seen, writer):
        writer.write(OPEN)
        while not writer.is_closing():
            writer.write(chunk(b": alive\n\n") if seen.number == 0 else data("a"))
            await asyncio.sleep(0.01)

    result = watch(rig, serve(answer), concurrency=3, processes=2)
    assert result["error_kinds"] == {"no_messages": 1} and result["ok"] == result["records"] > 0
    assert result["lag_ms"]["max"] is None and result["latency_ms"]["max"] > 5
    assert "no_messages" in rig.ctx.failures[0]


@pytest.mark.slow
def test_one_stream_that_freezes_among_busy_ones_shows_in_the_gaps(rig, serve):
    async def answer(seen, writer):
        writer.write(OPEN + data("a"))
        while not writer.is_closing():
            writer.write(chunk(b": alive\n\n") if seen.number == 0 else data("a"))
            await asyncio.sleep(0.01)

    result = watch(rig, serve(answer), concurrency=3, duration="800ms")
    assert result["errors"] == 0
    assert result["message_gap_ms"]["p50"] < 400 < result["message_gap_ms"]["max"] <= 800


@pytest.mark.slow
def test_a_silent_stream_times_out_and_a_greeting_ends_no_gap(rig, serve):
    server = serve(OPEN + data("{}"))
    result = watch(
        rig, server, parse="json", sent_at="value.at | default(none)", request_timeout="50ms", duration="600ms"
    )
    assert (result["ok"], set(result["error_kinds"]), result["longest_gap_s"]) == (0, {"timeout"}, 0.6)
    assert len(server.seen) > 1


@pytest.mark.slow
def test_a_feed_that_freezes_fails_a_watch_that_is_shorter_than_the_usual_timeout(rig, serve):
    async def answer(seen, writer):
        return None if seen.number else OPEN + data("a")

    result = watch(rig, serve(answer), duration="1.5s")
    assert (result["ok"], result["error_kinds"], result["gap_open"]) == (1, {"timeout": 1}, True)


@pytest.mark.parametrize(
    "keys", [{"count": 1}, pytest.param({"watch": True, "duration": "300ms"}, marks=pytest.mark.slow)]
)
def test_an_example_hides_a_credential_that_a_message_holds(rig, serve, keys):
    server = serve(OPEN + data('{"token": "an-issued-credential"}'))
    result = rig(http=events(server), parse="json", expect="value.n == 1", concurrency=1, **keys)
    assert "token" in result["error_examples"]["expect"] and "an-issued" not in result["error_examples"]["expect"]


def test_the_messages_of_a_flows_open_are_not_timed(rig, serve):
    async def answer(seen, writer):
        return OPEN + (data(1, 2) if seen.target == "/open" else data(1)) + END

    server = serve(answer)
    flow = {"open": [{"http": events(server, path="/open")}], "reopen": 200, "steps": [{"http": events(server)}]}
    result = rig(flow=flow, count=3, concurrency=1)
    assert (len(server.seen), result["records"], result["message_gap_ms"]["max"]) == (6, 3, None)


@pytest.mark.slow
def test_a_bad_message_is_one_error_and_a_time_that_cannot_be_is_no_lag(rig, serve):
    now = time.time()
    server = serve(OPEN + data(now * 1000, 0, '"noon"', "junk", now - 5))
    result = watch(rig, server, parse="json", sent_at="value")
    assert (result["ok"], result["error_kinds"], len(server.seen)) == (1, {"sent_at": 3, "parse": 1}, 1)
    assert result["lag_ms"]["min"] >= 5000


@pytest.mark.slow
def test_a_watch_resumes_from_its_last_whole_event(rig, serve):
    bodies = [b"id: 1\ndata: a\n\nid: 2\ndata: cut", b"data: a\n\n", b"id\ndata: a\n\n"]

    async def answer(seen, writer):
        return OPEN + chunk(bodies[seen.number]) + END if seen.number < len(bodies) else OPEN

    async def stop_at_the_fourth(ctx):
        while len(server.seen) < 4:
            await asyncio.sleep(0.01)
        ctx.stopping.set()

    server = serve(answer)
    http = events(server, headers={"last-event-id": "0"})
    result = rig(http=http, watch=True, concurrency=1, during=stop_at_the_fourth)
    assert [seen.headers.get("last-event-id") for seen in server.seen] == ["0", "1", "1", None]
    assert (result["ok"], result["error_kinds"]) == (3, {"stream_ended": 2, "incomplete_response": 1})


@pytest.mark.slow
def test_the_death_of_a_watched_server_is_an_outage(rig, serve):
    async def answer(seen, writer):
        writer.write(OPEN)
        while True:
            writer.write(data("a"))
            await asyncio.sleep(0.01)

    async def restart(ctx):
        while not server.seen:
            await asyncio.sleep(0.01)
        ctx.fault("kill", "feed")
        await asyncio.to_thread(server.stop)
        await asyncio.sleep(0.4)
        server.start()
        while len(server.seen) < 2:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        ctx.stopping.set()

    server = serve(answer)
    result = rig(http=events(server), watch=True, concurrency=1, during=restart)
    (fault,) = result["faults"]
    assert set(result["error_kinds"]) == {"incomplete_response", "connection_refused"}
    assert fault["errors"] == result["errors"] and fault["recovered"]
    assert min(fault["outage_s"], result["longest_gap_s"], result["message_gap_ms"]["max"] / 1000) >= 0.4


@pytest.mark.slow
def test_a_watch_whose_generator_is_saturated_is_invalid(rig, serve, monkeypatch):
    monkeypatch.setattr("runner.load.control.result.SATURATED_SHARE", 0)
    with pytest.raises(Invalid, match="lower `concurrency`"):
        watch(rig, serve(OPEN + data("a")), allow_saturated=False)


EVENTS = "http: {url: 'http://127.0.0.1:1/', events: true}"
REFUSED = {
    "http: 'http://127.0.0.1:1/', until: value == 'a'": "`until` is for a reply in parts",
    "http: 'http://127.0.0.1:1/', watch: true": "`watch` is for a reply in parts",
    f"{EVENTS}, watch: true, rate: 5": "so it has no `rate`",
    f"{EVENTS}, watch: true, until: records == 1": "so it has no `until`",
    f"{EVENTS}, watch: true, history: {{write: 1}}": "so it has no `history`",
    f"{EVENTS}, sent_at: value": "add `watch: true`",
    f"{EVENTS}, until: evnt == 'a'": "evnt",
    f"flow: {{steps: [{{{EVENTS}, watch: true}}]}}": "it is a load of its own",
    f"mix: {{a: {{{EVENTS}, watch: true}}}}": "it is a load of its own",
    f"flow: {{steps: [{{{EVENTS}}}]}}, watch: true": "is for a load of one request",
    f"flow: {{steps: [{{{EVENTS}}}]}}, until: records == 1": "put `until` beside one of its requests",
}


@pytest.mark.slow
def test_validate_says_where_these_keys_belong(cli):
    cli.write("s.yaml", "steps:\n" + "".join(f"  - load: {{{keys}, duration: 1s}}\n" for keys in REFUSED))
    said = cli("validate", "s.yaml", code=2).stderr
    for line, problem in enumerate(REFUSED.values(), 2):
        assert any(f"s.yaml:{line}:" in each and problem in each for each in said.splitlines()), (problem, said)

"""Methods that stream their replies, from grpcio's server. Each test is one run, with a load for each case."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.load.drivers.grpc.servers import compiled

pytestmark = pytest.mark.slow


def blob(data):
    return b"\x0a" + bytes([len(data)]) + data.encode()


def many(request, context):
    """The request says what to do."""
    wanted = request[2:].decode()
    context.send_initial_metadata([("early", "1")])
    context.set_trailing_metadata([("late", "2")])
    if wanted == "large":
        yield from [b"\x0a\x80\x80\x80\x04" + bytes(2**23)] * 33
    for n in range({"empty": 0, "large": 0, "endless": 10**9}.get(wanted, 3)):
        yield blob(str(n))
        time.sleep(0.03)
    if wanted == "fail":
        context.abort(grpc.StatusCode.DATA_LOSS, "halfway")


def chat(requests, context):
    """Like many a watch, it ends when the requests do."""
    over = ThreadPoolExecutor(1).submit(list, requests)
    while not over.done():
        yield blob(str(time.time() - 0.5))
        time.sleep(0.02)


@pytest.fixture
def loads(cli):
    compiled(cli.folder)
    methods = {"Many": grpc.unary_stream_rpc_method_handler(many), "Chat": grpc.stream_stream_rpc_method_handler(chat)}
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("t.Test", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    def run(**loads):
        text = "steps:\n"
        for name, keys in loads.items():
            keys = keys.replace("CALL", f"target: '127.0.0.1:{port}', protoset: t.protoset, call: t.Test")
            text += f"  - {{id: {name}, load: {{concurrency: 1, allow_saturated: true, {keys}}}}}\n"
        return cli.run(text).cell["steps"]

    yield run
    server.stop(0).wait()


def many_of(wanted):
    return f"grpc: {{CALL/Many, message: {{data: {wanted}}}}}"


def test_messages_are_counted_timed_and_read(loads):
    later = "last.value.data == '2' and last.status_code == 0 and last.headers.late == '2'"
    flow = f"{{steps: [{{id: last, {many_of('three')}}}, {{{many_of('three')}, expect: {later}}}]}}"
    steps = loads(
        plain=f"{many_of('three')}, count: 2",
        checked=f"{many_of('three')}, count: 2, expect: value.data | int == records - 1 and headers.early == '1'",
        until=f"{many_of('endless')}, count: 2, until: value.data == '3'",
        in_flow=f"flow: {flow}, count: 1",
        empty=f"{many_of('empty')}, count: 2",
        large=f"{many_of('large')}, count: 1, request_timeout: 60s",
        watch="grpc: {CALL/Chat}, watch: true, sent_at: value.data | float, duration: 1s, request_timeout: 700ms",
    )
    counts = {name: (steps[name]["ok"], steps[name]["records"]) for name in ("plain", "checked", "until", "empty")}
    assert counts == {"plain": (2, 6), "checked": (2, 6), "until": (2, 8), "empty": (2, 0)}
    plain = steps["plain"]
    assert plain["bytes"] == 2 * (7 + 3 * 3)
    assert plain["first_message_ms"]["min"] < plain["latency_ms"]["min"]
    assert plain["message_gap_ms"]["max"] > 20
    assert steps["large"]["bytes"] > 2**28
    assert (steps["watch"]["ok"] > 5, steps["watch"]["lag_ms"]["min"] > 495) == (True, True)


def test_a_stream_that_goes_wrong_is_an_error(loads):
    cases = {
        "DATA_LOSS": f"{many_of('fail')}, count: 1",
        "timeout": f"{many_of('endless')}, count: 1, request_timeout: 200ms",
        "expect": f"{many_of('three')}, count: 1, expect: value.data != '1'",
        "until": f"{many_of('three')}, count: 1, until: value.data == '3'",
        "no_messages": f"{many_of('empty')}, count: 1, expect: status_code == 5",
        "reply_too_large": f"{many_of('large')}, count: 1, until: records == 40, request_timeout: 60s",
    }
    steps = loads(**{f"of_{kind}": f"{keys}, allow_errors: true" for kind, keys in cases.items()})
    assert {kind: steps[f"of_{kind}"]["error_kinds"] for kind in cases} == {kind: {kind: 1} for kind in cases}
    assert steps["of_timeout"]["error_examples"]["timeout"].startswith("the reply had not ended within 0.2 s: message ")


def test_until_is_refused_for_a_method_with_one_reply(cli):
    compiled(cli.folder)
    call = "{target: '127.0.0.1:1', protoset: t.protoset, call: t.Test/Gather}"
    assert "comes whole" in cli.refused(f"steps:\n  - load: {{grpc: {call}, until: records == 1, count: 1}}\n")

"""The `grpc` probe, and messages of every kind of field."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from runner.clients import descriptors, messages
from runner.expr import ExprError

PROTO = """
syntax = "proto3";
package t;
import "google/protobuf/timestamp.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/field_mask.proto";
import "google/protobuf/struct.proto";
enum Colour { RED = 0; BLUE = 1; }
message Inner { string text = 1; }
message All {
  int64 big = 1; double real = 2; bool flag = 3; string text = 4; bytes data = 5; Colour colour = 6;
  repeated Inner inners = 7; map<string, int32> counts = 8; google.protobuf.Timestamp at = 9; int32 unset = 10;
}
message Odd {
  float small = 1; double real = 2; google.protobuf.Timestamp at = 3; google.protobuf.Duration span = 4;
  google.protobuf.FieldMask mask = 5; google.protobuf.Struct free = 6; map<int32, string> names = 7;
}
service S { rpc Echo(All) returns (All); rpc Other(Odd) returns (Odd); }
"""


@pytest.fixture
def target(cli):
    cli.write("t.proto", PROTO)
    echo = grpc.method_handlers_generic_handler("t.S", {"Echo": grpc.unary_unary_rpc_method_handler(lambda r, _: r)})
    server, checks = grpc.server(ThreadPoolExecutor(2), [echo]), health.HealthServicer()
    checks.set("starting", health_pb2.HealthCheckResponse.NOT_SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0).wait()


def test_the_health_check_is_met_only_when_serving(cli, target):
    cli.run(f"""
        steps:
          - wait: {{grpc: "{target}"}}
          - {{id: other, wait: {{grpc: {{target: "{target}", service: starting}}, within: 300ms}}}}
          - assert: not other.met
    """)


def call(target, message):
    request = {"target": target, "proto": "t.proto", "call": "t.S/Echo", "message": message}
    return f"steps:\n- {{id: a, request: {{grpc: {json.dumps(request, ensure_ascii=False)}}}}}\n"


def test_a_message_comes_back_as_it_was_written_with_its_defaults(cli, target):
    message = {"big": 2**62, "real": 1.5, "flag": True, "text": "é", "data": "bytés", "colour": "BLUE"}
    message |= {"inners": [{"text": "a"}], "counts": {"a": 1}, "at": "2026-01-01T00:00:00Z"}
    assert cli.run(call(target, message)).cell["steps"]["a"]["value"] == message | {"unset": 0}


@pytest.mark.parametrize(
    ("message", "said"), [({"txet": "a"}, "text"), ({"big": "x"}, "big"), ({"colour": "X"}, "RED")]
)
def test_validate_holds_a_message_to_its_proto(cli, target, message, said):
    assert said in cli.refused(call(target, message))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    path = tmp_path_factory.mktemp("proto") / "t.proto"
    path.write_text(PROTO)
    return descriptors.Api(descriptors.compile_protos([path], [])).method("t.S/Other").request


@pytest.mark.parametrize(
    ("field", "written", "read"),
    [
        *[("small", same, same) for same in (12345678, 2**31, 33554448, 0.1, 1.2345678, 3e10, 1e20, 3.4028235e38)],
        ("small", "-Infinity", -math.inf),
        ("at", {"seconds": 1, "nanos": 5_000_000}, "1970-01-01T00:00:01.005Z"),
        ("at", {"seconds": 1_700_000_000_000}, {"seconds": 1_700_000_000_000, "nanos": 0}),
        ("span", "-1.5s", "-1.500s"),
        ("span", "-20ms", "-0.020s"),
        ("span", "315576000.000000001s", "315576000.000000001s"),
        ("span", {"seconds": 1, "nanos": -1}, {"seconds": 1, "nanos": -1}),
        ("mask", {"paths": ["display_name", "userName"]}, "displayName,userName"),
        ("mask", ["display_name"], "displayName"),
        ("mask", "display_name,id", "displayName,id"),
        ("mask", "displayName", "displayName"),
        ("free", {"a": [1, 1.5, None, True, {"b": "c"}]}, {"a": [1, 1.5, None, True, {"b": "c"}]}),
    ],
)
def test_what_is_written_in_a_field_and_what_is_read_from_it(odd, field, written, read):
    messages.check(odd, {field: written})
    assert messages.plain(odd.FromString(messages.serialise(odd, {field: written})))[field] == read


def test_nan_is_sent_and_read(odd):
    message = messages.build(odd, {"small": "NaN", "real": math.nan})
    message.free["x"] = math.nan
    read = messages.plain(message)
    assert all(map(math.isnan, (read["small"], read["real"], read["free"]["x"])))


def test_a_float_is_not_sent_as_infinity(odd):
    with pytest.raises(ExprError, match="`message.small` cannot hold"):
        messages.build(odd, {"small": 1e39})


def test_nan_and_keys_with_expressions_pass_validation_and_are_filled_in(cli, target):
    outcome = cli.run(f"""
        params: {{n: 7}}
        steps:
          - request:
              grpc: &call
                target: "{target}"
                proto: t.proto
                call: t.S/Echo
                message: {{real: .nan, counts: {{"k${{{{ params.n }}}}": 1}}}}
                metadata: {{"x-${{{{ params.n }}}}": v}}
            id: a
          - id: b
            load:
              grpc: {{<<: *call, message: {{real: NaN, counts: {{"k${{{{ op.seq }}}}": 1}}}}}}
              count: 1
          - record: {{counts: a.value.counts, bytes: b.bytes}}
    """)
    assert outcome.cell["values"] == {"counts": {"k7": 1}, "bytes": 2 * (9 + 8)}


def test_a_key_that_is_not_known_yet_is_not_held_to_its_type(odd):
    messages.check(odd, {"names": {"${{ op.seq }}": "a"}})
    with pytest.raises(ExprError, match="whole number"):
        messages.check(odd, {"names": {"x": "a"}})

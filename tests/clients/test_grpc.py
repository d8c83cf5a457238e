"""The `grpc` probe, and messages of every kind of field."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

PROTO = """
syntax = "proto3";
package t;
import "google/protobuf/timestamp.proto";
enum Colour { RED = 0; BLUE = 1; }
message Inner { string text = 1; }
message All {
  int64 big = 1; double real = 2; bool flag = 3; string text = 4; bytes data = 5; Colour colour = 6;
  repeated Inner inners = 7; map<string, int32> counts = 8; google.protobuf.Timestamp at = 9; int32 unset = 10;
}
service S { rpc Echo(All) returns (All); }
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

"""One suite for both engines: each must give the same statuses and counts."""

import asyncio
import socket
import threading
import time

import h2.config
import h2.connection
import pytest
from h2.settings import SettingCodes

from runner.results.failures import SetupFailure
from tests.certificates import write_certificates
from tests.load.drivers.grpc.servers import EMPTY, HEAD, Grpcio, Scripted, compiled, reply
from tests.servers import behind_a_silent_address
from tests.support import ROOT, eventually, need

pytestmark = pytest.mark.slow

ENGINES = ("fast", "grpcio")


@pytest.fixture
def started():
    servers = []
    yield lambda server: servers.append(server) or server
    for server in servers:
        server.close()


@pytest.fixture(params=ENGINES)
def load(request, rig, tmp_path):
    compiled(tmp_path)

    def run(server, method="Echo", size=10, grpc=None, **keys):
        call = {"target": f"127.0.0.1:{server.port}", "call": f"t.Test/{method}", "protoset": "t.protoset"}
        call |= {"message": {"data": "x" * size}, "engine": request.param, **(grpc or {})}
        result = rig(
            grpc=call,
            apart=request.param == "grpcio",
            **({"count": 20, "concurrency": 4} if "during" not in keys else {}) | keys,
        )
        assert result["engine"] == request.param
        return result

    return run


def outcome(result):
    return {"OK": result["ok"]} | result["error_kinds"]


@pytest.mark.parametrize(("size", "wire"), [(0, 0), (100, 102), (5_000_000, 5_000_005)])
def test_messages_of_any_size_arrive_whole(load, started, tmp_path, size, wire):
    server = started(Grpcio(tmp_path))
    result = load(server, size=size)
    assert (outcome(result), result["bytes"]) == ({"OK": 20}, 40 * wire)
    assert [len(request) for request, _ in server.seen] == [wire] * 20


def test_metadata_and_messages_that_vary(load, started, tmp_path):
    server = started(Grpcio(tmp_path, options=[("grpc.max_metadata_size", 2**20)]))
    metadata = {"x-seq": "${{ op.seq }}", "x-long": "~" * 40_000, "x-bin": "é"}
    assert outcome(load(server, grpc={"metadata": metadata, "message": {"data": "${{ op.seq }}!"}})) == {"OK": 20}
    assert sorted((request[2:], heard["x-seq"]) for request, heard in server.seen) == sorted(
        (b"%d!" % n, str(n)) for n in range(20)
    )
    assert {(len(heard["x-long"]), heard["x-bin"]) for _, heard in server.seen} == {(40_000, "é".encode())}


def test_a_metadata_key_and_a_field_name_that_vary(load, started, tmp_path):
    server = started(Grpcio(tmp_path))
    call = {"metadata": {"x-${{ op.seq }}": "v"}, "message": {"${{ 'data' if op.seq >= 0 }}": "a"}}
    assert outcome(load(server, grpc=call, count=2, concurrency=1)) == {"OK": 2}
    assert [(request, heard.get("x-0"), heard.get("x-1")) for request, heard in server.seen] == [
        (b"\n\1a", "v", None),
        (b"\n\1a", None, "v"),
    ]


@pytest.mark.parametrize("code", ["0", "3"])
def test_a_request_that_is_answered_early_counts_only_what_was_sent(load, started, code):
    server = started(Scripted(lambda c, s: reply(c, s, trailers=[("grpc-status", code)]), early=True))
    result = load(server, size=4_000_000, count=3, concurrency=1, grpc={"ok": ["OK", "INVALID_ARGUMENT"]})
    assert outcome(result) == {"OK": 3}
    assert result["bytes"] < 1_000_000


def test_what_a_wide_window_lets_pile_up_is_not_counted(rig, tmp_path):
    """The server allows any amount, answers at the headers, and reads no further."""
    compiled(tmp_path)
    peers = []

    def answer_early(listener):
        peers.append(peer := listener.accept()[0])
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        connection.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 2**30})
        connection.increment_flow_control_window(2**30)
        while 1 not in connection.streams:
            peer.sendall(connection.data_to_send())
            connection.receive_data(peer.recv(4096))
        reply(connection, 1)
        peer.sendall(connection.data_to_send())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_early, args=[listener], daemon=True).start()
        call = {"target": f"127.0.0.1:{listener.getsockname()[1]}", "call": "t.Test/Echo", "protoset": "t.protoset"}
        result = rig(grpc=call | {"message": {"data": "x" * 2**25}}, count=1)
    peers[0].close()
    assert result["ok"] == 1
    assert result["bytes"] < 2**24


def test_an_expired_certificate_without_verify_is_accepted_or_explained(load, request, started, tmp_path):
    write_certificates(tmp_path, expired=True)
    server, call = started(Grpcio(tmp_path, tls=True)), {"tls": {"verify": False}}
    if request.node.callspec.params["load"] == "fast":
        assert outcome(load(server, grpc=call)) == {"OK": 20}
    else:
        with pytest.raises(SetupFailure, match="expired on .* grpcio checks the dates even with `verify: false`"):
            load(server, grpc=call)


def test_the_fast_engine_passes_over_an_address_that_drops_packets(rig, started, tmp_path):
    with behind_a_silent_address(started(Grpcio(tmp_path)).port) as target:
        assert rig(grpc={"target": target, "call": "t.Test/Echo", "protoset": "t.protoset"}, count=3)["ok"] == 3


def test_a_trailers_only_error_and_an_accepted_one(load, started, tmp_path):
    server = started(Grpcio(tmp_path))
    result = load(server, "Fail")
    assert outcome(result) == {"OK": 0, "NOT_FOUND": 20}
    assert "né 100%" in result["error_examples"]["NOT_FOUND"]
    assert outcome(load(server, "Fail", grpc={"ok": "NOT_FOUND"})) == {"OK": 20}


def test_a_deadline(load, started, tmp_path):
    result = load(started(Grpcio(tmp_path)), "Hang", count=8, request_timeout="200ms")
    assert outcome(result) == {"OK": 0, "timeout": 8}


def test_tls_with_alpn(load, started, tmp_path):
    write_certificates(tmp_path)
    assert outcome(load(started(Grpcio(tmp_path, tls=True)), grpc={"tls": {"ca": "ca.pem"}})) == {"OK": 20}


@pytest.mark.parametrize("secure", [False, True])
def test_the_authority_names_the_server_and_has_no_part_in_tls(load, started, tmp_path, secure):
    context = write_certificates(tmp_path)
    context.set_alpn_protocols(["h2"])
    server = started(Scripted(reply, tls=context if secure else None))
    call = {"authority": "api.example.com"} | ({"tls": {"ca": "ca.pem"}} if secure else {})
    assert outcome(load(server, grpc=call)) == {"OK": 20}
    assert {head[b":authority"] for head in server.heads} == {b"api.example.com"}


def test_a_certificate_that_nobody_trusts_without_verify(load, started, tmp_path):
    write_certificates(tmp_path)
    assert outcome(load(started(Grpcio(tmp_path, tls=True)), grpc={"tls": {"verify": False}})) == {"OK": 20}


def test_successes_resume_promptly_however_long_the_server_was_down(load, started, tmp_path):
    server, waited_s = started(Grpcio(tmp_path)), []

    async def outage(ctx):
        await asyncio.to_thread(server.close)
        await asyncio.sleep(8)
        await asyncio.to_thread(server.start)
        back, before = time.monotonic(), len(server.seen)
        await asyncio.to_thread(eventually, lambda: len(server.seen) > before)
        waited_s.append(time.monotonic() - back)
        ctx.stopping.set()

    assert load(server, rate=50, during=outage)["error_kinds"]["UNAVAILABLE"] > 350
    assert waited_s[0] < 1  # gRPC's own backoff would be at some 4 s by then


def pinging(connection, stream):
    connection.ping(b"12345678")
    reply(connection, stream)


def status(code):
    return lambda connection, stream: connection.send_headers(stream, [(":status", str(code))], end_stream=True)


def in_bytes(connection, stream):
    connection.send_headers(stream, HEAD)
    for byte in b"\0\0\0\0\3\n\1x":
        connection.send_data(stream, bytes([byte]))
    connection.send_headers(stream, [("grpc-status", "0")], end_stream=True)


def continued(connection, stream):
    connection.send_headers(stream, HEAD)
    connection.send_data(stream, EMPTY)
    connection.streams[stream].max_outbound_frame_size = 50
    connection.send_headers(stream, [("grpc-status", "0"), ("x", f"{stream:~>500}")], end_stream=True)


SCRIPTS = {
    "continuation": (continued, "OK"),
    "a byte a frame": (in_bytes, "OK"),
    "ping": (pinging, "OK"),
    "an error after a reply": (lambda c, s: reply(c, s, trailers=[("grpc-status", "9")]), "FAILED_PRECONDITION"),
    "reset": (lambda c, s: c.reset_stream(s, 2), "INTERNAL"),
    "cancel": (lambda c, s: c.reset_stream(s, 8), "CANCELLED"),
    "calm": (lambda c, s: c.reset_stream(s, 11), "RESOURCE_EXHAUSTED"),
    "http 503": (status(503), "UNAVAILABLE"),
    "http 404": (status(404), "UNIMPLEMENTED"),
    "no status": (lambda c, s: reply(c, s, trailers=[("x", "y")]), "UNKNOWN"),
    "half a message": (lambda c, s: reply(c, s, data=b"\0\0\0\0\x09ab"), "INTERNAL"),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_what_a_server_may_send(load, started, script):
    answer, kind = SCRIPTS[script]
    server = started(Scripted(answer))
    assert outcome(load(server)) == {"OK": 0} | {kind: 20}
    assert (server.requests, server.objections) == (20, [])
    assert server.pongs or script != "ping"


def test_padded_data(rig, started, tmp_path):
    """For the fast engine alone: grpcio ends the connection at a padded DATA frame."""
    compiled(tmp_path)
    server = started(Scripted(lambda connection, stream: reply(connection, stream, data=EMPTY, pad_length=200)))
    call = {"target": f"127.0.0.1:{server.port}", "call": "t.Test/Echo", "protoset": "t.protoset"}
    assert outcome(rig(grpc=call, count=20)) == {"OK": 20}


def test_the_servers_stream_limit_window_and_table_size_are_kept_to(load, started):
    settings = {SettingCodes.MAX_CONCURRENT_STREAMS: 2, SettingCodes.INITIAL_WINDOW_SIZE: 1000}
    server = started(Scripted(reply, settings | {SettingCodes.HEADER_TABLE_SIZE: 0}))
    assert outcome(load(server, size=70_000, concurrency=10)) == {"OK": 20}
    assert (server.received, server.objections) == (20 * 70_009, [])


def test_against_nginx_which_sends_goaway_every_fifty_calls(cli):
    need("nginx")
    conf = (ROOT / "scenarios/bench/nginx.conf").read_text().replace("1000000000", "50")
    cli.write("nginx.conf", conf.replace("access_log off", "access_log access.log"))
    outcome = cli.run(f"""
        include: {ROOT}/scenarios/bench/nginx.yaml
        params: {{server_cpu: 0}}
        matrix: {{engine: [{", ".join(ENGINES)}]}}
        steps:
          - file: {{path: "${{{{ services.nginx.dir }}}}/nginx.conf", from: nginx.conf}}
          - shell: head -c 5 /dev/zero > ${{{{ services.nginx.dir }}}}/reply
          - start: nginx
          - id: calls
            load:
              grpc:
                target: ${{{{ services.nginx.addr.grpc }}}}
                proto: {ROOT}/scenarios/bench/bench.proto
                call: bench.Sink/Put
                message: {{data: "${{{{ payload('100kB') }}}}"}}
                engine: ${{{{ matrix.engine }}}}
              count: 500
              concurrency: 8
          - stop: nginx
          - {{id: log, scrape: {{file: "${{{{ services.nginx.dir }}}}/access.log"}}}}
          - record: {{ok: calls.ok, served: "log.value.count('Put HTTP/2.0\\" 200')"}}
    """)
    assert [cell["values"] for cell in outcome.cells] == [{"ok": 500, "served": 500}] * 2


def test_against_etcd(cli):
    need("etcd")
    outcome = cli.run(f"""
        services:
          etcd:
            ports: [client, peer]
            command: >-
              etcd --data-dir ${{{{ self.dir }}}} --listen-peer-urls http://${{{{ self.addr.peer }}}}
              --initial-advertise-peer-urls http://${{{{ self.addr.peer }}}}
              --initial-cluster default=http://${{{{ self.addr.peer }}}}
              --listen-client-urls http://${{{{ self.addr.client }}}}
              --advertise-client-urls http://${{{{ self.addr.client }}}}
            ready: {{http: "http://${{{{ self.addr.client }}}}/health"}}
        matrix: {{engine: [{", ".join(ENGINES)}]}}
        steps:
          - start: etcd
          - id: puts
            load:
              grpc:
                <<: &etcd {{target: "${{{{ services.etcd.addr.client }}}}", proto: {ROOT}/scenarios/etcd/etcd.proto}}
                call: etcdserverpb.KV/Put
                message: {{key: "${{{{ 'k' ~ op.seq if op.seq % 10 else '' }}}}", value: "${{{{ payload('100kB') }}}}"}}
                engine: ${{{{ matrix.engine }}}}
              count: 100
              allow_errors: true
          - id: keys
            request:
              grpc: {{<<: *etcd, call: etcdserverpb.KV/Range, message: {{key: k, range_end: l, count_only: true}}}}
          - record: {{ok: puts.ok, kinds: puts.error_kinds, stored: keys.value.count}}
    """)
    assert [cell["values"] for cell in outcome.cells] == [
        {"ok": 90, "kinds": {"INVALID_ARGUMENT": 10}, "stored": 90}
    ] * 2


@pytest.mark.parametrize(("method", "sent", "requests"), [("Many", 1, 10), ("Gather", 2, 20), ("Chat", 2, 20)])
def test_streaming_calls_go_to_grpcio(rig, started, tmp_path, method, sent, requests):
    server = started(Grpcio(tmp_path))
    message = [{"data": "a"}] * sent if sent > 1 else {"data": "a"}
    call = {"target": f"127.0.0.1:{server.port}", "call": f"t.Test/{method}", "proto": "t.proto", "message": message}
    result = rig(grpc=call, count=10, apart=True)
    assert (result["engine"], result["ok"], len(server.seen)) == ("grpcio", 10, requests)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_with_two_services_in_a_file_and_an_any_from_another(cli, started, version):
    server = started(Grpcio(cli.folder, reflects=version))
    outcome = cli.run(f"""
        steps:
          - id: one
            request:
              grpc: &call
                target: 127.0.0.1:{server.port}
                call: t.Other/Echo
                message: {{extra: {{"@type": type.googleapis.com/u.Note, text: hi}}}}
          - {{id: many, load: {{grpc: {{<<: *call, call: t.Test/Echo}}, count: 3}}}}
          - record: {{text: one.value.extra.text, ok: many.ok}}
    """)
    assert outcome.cell["values"] == {"text": "hi", "ok": 3}

"""gRPC servers for the conformance suite: grpcio's, and one on the h2 library whose frames a test chooses."""

import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_reflection.v1alpha import reflection, reflection_pb2
from grpc_tools import protoc

PROTO = """
syntax = "proto3";
package t;
import "google/protobuf/any.proto";
message Blob { bytes data = 1; google.protobuf.Any extra = 2; }
service Other { rpc Echo(Blob) returns (Blob); }
service Test {
  rpc Echo(Blob) returns (Blob);
  rpc Fail(Blob) returns (Blob);
  rpc Hang(Blob) returns (Blob);
  rpc Many(Blob) returns (stream Blob);
  rpc Gather(stream Blob) returns (Blob);
  rpc Chat(stream Blob) returns (stream Blob);
}
"""
UNIMPORTED = 'syntax = "proto3"; package u; message Note { string text = 1; }'


def compiled(folder):
    """Writes t.proto and t.protoset, and gives the pool of both files."""
    (folder / "t.proto").write_text(PROTO)
    (folder / "u.proto").write_text(UNIMPORTED)
    include = f"-I{protoc.__file__.removesuffix('protoc.py')}_proto"
    out = folder / "t.protoset"
    assert not protoc.main(["protoc", f"-I{folder}", include, "--include_imports", f"-o{out}", "t.proto", "u.proto"])
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.Add(file)
    return pool


class Grpcio:
    """`seen` has each request's bytes and metadata."""

    def __init__(self, folder, *, reflects="v1alpha", tls=False, options=()):
        self.seen, self.port, self._options = [], 0, [("grpc.max_receive_message_length", -1), *options]
        self._pool, self._reflects = compiled(folder), reflects
        pair = tls and ((folder / "key.pem").read_bytes(), (folder / "cert.pem").read_bytes())
        self._credentials = grpc.ssl_server_credentials([pair]) if tls else None
        self.start()

    def start(self):
        def echo(request, context):
            self.seen.append((request, dict(context.invocation_metadata())))
            return request

        def hang(request, context):
            while context.is_active():
                time.sleep(0.02)
            return request

        unary = grpc.unary_unary_rpc_method_handler
        methods = {
            "Echo": unary(echo),
            "Fail": unary(lambda request, context: context.abort(grpc.StatusCode.NOT_FOUND, "né 100%")),
            "Hang": unary(hang),
            "Many": grpc.unary_stream_rpc_method_handler(lambda request, context: iter([echo(request, context)] * 3)),
            "Gather": grpc.stream_unary_rpc_method_handler(
                lambda each, context: [echo(r, context) for r in each].pop()
            ),
            "Chat": grpc.stream_stream_rpc_method_handler(lambda each, context: (echo(r, context) for r in each)),
        }
        reflector = grpc.stream_stream_rpc_method_handler(
            reflection.ReflectionServicer(["t.Test", "t.Other"], self._pool).ServerReflectionInfo,
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
        services = {
            "t.Test": methods,
            "t.Other": methods,
            f"grpc.reflection.{self._reflects}.ServerReflection": {"ServerReflectionInfo": reflector},
        }
        handlers = [grpc.method_handlers_generic_handler(*service) for service in services.items()]
        self._server = grpc.server(ThreadPoolExecutor(16), handlers, options=self._options)
        address = f"127.0.0.1:{self.port}"
        credentials = self._credentials
        self.port = (
            self._server.add_secure_port(address, credentials)
            if credentials
            else self._server.add_insecure_port(address)
        )
        self._server.start()

    def close(self):
        self._server.stop(0).wait()


HEAD = [(":status", "200"), ("content-type", "application/grpc")]
EMPTY = bytes(5)


def reply(connection, stream, *, head=(), data=EMPTY, trailers=(("grpc-status", "0"),), **options):
    connection.send_headers(stream, [*HEAD, *head])
    connection.send_data(stream, data, **options)
    connection.send_headers(stream, list(trailers), end_stream=True)


class Scripted(socketserver.ThreadingTCPServer):
    """`answer(connection, stream)` is called for each whole request. h2 objects if the client breaks the protocol.

    With `early` it is called at the request's headers, and the stream's window is never widened.
    """

    daemon_threads = True

    def __init__(self, answer, settings=None, early=False, tls=None):
        self.answer, self.settings, self.early = answer, settings or {}, early
        self.requests = self.received = self.pongs = 0
        self.objections, self.heads, self.connections, self.tls = [], [], 0, tls
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        server, connection = self.server, h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.local_settings = h2.settings.Settings(client=False, initial_values=server.settings)
        connection.initiate_connection()
        server.connections += 1
        with suppress(OSError):
            if server.tls:
                self.request = server.tls.wrap_socket(self.request, server_side=True)
            self.request.sendall(connection.data_to_send())
            while data := self.request.recv(2**16):
                try:
                    events = connection.receive_data(data)
                except h2.exceptions.ProtocolError as error:
                    server.objections.append(error)
                    return
                for event in events:
                    if isinstance(event, h2.events.RequestReceived):
                        server.heads.append(dict(event.headers))
                    if isinstance(event, h2.events.DataReceived):
                        server.received += len(event.data)
                        connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    elif isinstance(event, h2.events.RequestReceived if server.early else h2.events.StreamEnded):
                        server.requests += 1
                        server.answer(connection, event.stream_id)
                    server.pongs += isinstance(event, h2.events.PingAckReceived)
                self.request.sendall(connection.data_to_send())

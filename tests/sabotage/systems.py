"""A store that can be broken in plain ways, and the protocols through which drivers write to it.

Only writes are sabotaged. A driver's own preparations succeed, so it is the load that has to notice.
"""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import Enum, auto

import grpc

from tests.http2 import Http2Server
from tests.load.drivers.websocket.servers import Asgi
from tests.servers import Server

WRITE_S = 0.02  # keeps a closed loop from using a whole core


class Reaction(Enum):
    STORE = auto()
    DROP = auto()  # and acknowledge
    REFUSE = auto()
    HANG = auto()
    DIE = auto()


class Store:
    """`react(in_window)` decides about each write. What is stored becomes a line of `file`."""

    def __init__(self, file, react, warmup_s):
        self.file, self._writes = file, 0
        self._react, self._warmup_s = react, warmup_s
        self._first_at, self._lock = None, threading.Lock()
        file.touch()

    def write(self, data):
        with self._lock:
            self._writes += 1
            self._first_at = self._first_at or time.monotonic()
            reaction = self._react(self._writes > 1 and time.monotonic() >= self._first_at + self._warmup_s)
            if reaction is Reaction.STORE:
                with self.file.open("a") as file:
                    print(data.hex(), file=file)
        return reaction


class Absent:
    """Holds a port on which nothing listens."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]

    def close(self):
        self._socket.close()


class Http:
    """A PUT is a write, which is also all that S3 needs. Any other method reads the store."""

    def __init__(self, store):
        self._store, self._dying = store, None
        self._server = Server(self._answer)
        self.port = self._server.port

    def close(self):
        if self._dying:
            self._dying.join()
        self._server.close()

    async def _answer(self, seen, writer):
        if seen.method != "PUT":
            return _response(200, self._store.file.read_bytes() if seen.method == "GET" else b"")
        reaction = self._store.write(seen.body)
        if reaction is Reaction.DIE and not self._dying:
            self._dying = threading.Thread(target=self._server.stop)
            self._dying.start()
        if reaction in (Reaction.HANG, Reaction.DIE):
            return None
        await asyncio.sleep(WRITE_S)
        return _response(500 if reaction is Reaction.REFUSE else 200)


class Http2:
    """Every request is a write."""

    def __init__(self, store):
        self._store, self._server = store, Http2Server(self._answer)
        self.port = self._server.port

    def close(self):
        self._server.close()

    async def _answer(self, request):
        reaction = self._store.write(request.body)
        if reaction is Reaction.DIE:
            self._server.die()
        if reaction not in (Reaction.HANG, Reaction.DIE):
            await asyncio.sleep(WRITE_S)
            request.reply(500 if reaction is Reaction.REFUSE else 200)


class Events(Http):
    """A request is answered with an event for each write: one write for a PUT, and no end of them for a GET."""

    async def _answer(self, seen, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        while not writer.is_closing():
            response = await super()._answer(replace(seen, method="PUT"), writer)
            if response is None:
                return
            writer.write(b"data: %b\n\n" % response.split()[1])
            if seen.method == "PUT":
                writer.close()


class Grpc:
    """A call of `t.Test/Echo` is a write, and so is one of `Many`, which sends a message before it writes."""

    def __init__(self, store):
        self._store, self._closed = store, threading.Event()
        methods = {
            "Echo": grpc.unary_unary_rpc_method_handler(self._answer),
            "Many": grpc.unary_stream_rpc_method_handler(self._answer_in_parts),
        }
        self._server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("t.Test", methods)])
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def close(self):
        self._closed.set()
        self._server.stop(0).wait()

    def _answer(self, request, context):
        reaction = self._store.write(request)
        if reaction is Reaction.DIE:
            self._server.stop(0)
        if reaction in (Reaction.HANG, Reaction.DIE):
            self._closed.wait()
        time.sleep(WRITE_S)
        if reaction is Reaction.REFUSE:
            context.abort(grpc.StatusCode.INTERNAL, "sabotaged")
        return b""

    def _answer_in_parts(self, request, context):
        yield b""
        yield self._answer(request, context)


class WebSocket:
    """A message to a Starlette application under uvicorn is a write. It greets each socket, which is no answer."""

    def __init__(self, store):
        self._store = store
        self._server = Asgi(self._answer, lambda websocket: websocket.send_text("hello"))
        self.port = self._server.port

    def close(self):
        self._server.close()

    async def _answer(self, websocket, message):
        reaction = self._store.write(message.encode())
        if reaction is Reaction.DIE:
            self._server.stop()
        if reaction not in (Reaction.HANG, Reaction.DIE):
            await asyncio.sleep(WRITE_S)
            await (websocket.close(1011) if reaction is Reaction.REFUSE else websocket.send_text("stored"))


def _response(status, body=b""):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)

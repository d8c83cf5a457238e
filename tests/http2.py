"""An HTTP/2 server on the h2 library, which objects if a client breaks the protocol. A test chooses its answers."""

import asyncio
import inspect
import threading
from dataclasses import dataclass

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
import hpack

from runner.load.drivers.http2 import frames


@dataclass
class Request:
    session: "Session"
    stream: int
    headers: dict
    body: bytes = b""

    @property
    def path(self):
        return self.headers[":path"]

    def reply(self, status=200, body=b"ok", headers=(), end=True):
        self.session.h2.send_headers(self.stream, [(":status", str(status)), *headers])
        self.send(body, end)

    def send(self, body, end=False):
        self.session.h2.send_data(self.stream, body, end_stream=end)
        self.session.flush()

    def raw(self, *parts):
        """Each part is a frame's type, flags and payload. A list of headers is a payload too."""
        self.session.flush()
        for kind, flags, payload in parts:
            data = payload if isinstance(payload, bytes) else block(payload)
            self.session.transport.write(frames.frame(kind, flags, 0 if kind == frames.GOAWAY else self.stream, data))


def block(headers):
    return hpack.Encoder().encode([(name, value, True) for name, value in headers])


class Session(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.requests, self.deaf = server, {}, False
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.h2.local_settings = h2.settings.Settings(client=False, initial_values=server.settings)

    def connection_made(self, transport):
        self.transport, self.number = transport, len(self.server.sessions)
        self.server.sessions.append(self)
        transport.write(self.server.greeting)
        self.h2.initiate_connection()
        self.flush()

    def data_received(self, data):
        server = self.server
        try:
            events = [] if self.deaf else self.h2.receive_data(data)
        except h2.exceptions.ProtocolError as error:
            server.objections.append(error)
            self.transport.close()
            return
        for event in events:
            if isinstance(event, h2.events.RequestReceived):
                self.requests[event.stream_id] = Request(self, event.stream_id, dict(event.headers))
            elif isinstance(event, h2.events.DataReceived):
                self.requests[event.stream_id].body += event.data
                if server.reads:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamReset):
                server.resets.append(event.error_code)
            if isinstance(event, h2.events.RequestReceived if server.early else h2.events.StreamEnded):
                server.seen.append(request := self.requests[event.stream_id])
                if not self.deaf and inspect.iscoroutine(answering := server.answer(request)):
                    server.tasks.append(asyncio.create_task(answering))
        self.flush()

    def flush(self):
        if (data := self.h2.data_to_send()) and not self.transport.is_closing():
            self.transport.write(data)


class Http2Server:
    """`answer(request)` is called when a request is whole, or with `early` at its headers.

    Without `reads`, no window is ever widened.
    """

    greeting = b""  # what comes before its SETTINGS

    def __init__(self, answer=Request.reply, settings=None, *, early=False, reads=True, tls=None):
        self.answer, self.settings, self.early, self.reads = answer, settings or {}, early, reads
        self.sessions, self.seen, self.objections, self.resets, self.tasks = [], [], [], [], []
        self._loop = loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(loop.create_server(lambda: Session(self), "127.0.0.1", 0, ssl=tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()

    def die(self):
        """On the server's own thread."""
        self._server.close()
        for session in self.sessions:
            session.transport.abort()

    def close(self):
        async def end():
            self.die()
            for task in self.tasks:
                task.cancel()
            await asyncio.gather(*self.tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

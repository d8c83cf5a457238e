"""WebSocket servers: a Starlette application under uvicorn, and one whose every byte a test chooses."""

import asyncio
import base64
import hashlib
import itertools
import json
import socket
import threading
import time
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from tests.servers import Server
from tests.support import eventually

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


class Asgi:
    """`sockets` has each WebSocket that was accepted, `seen` each message, and `goodbyes` each close code.

    `async answer(websocket, message)` is called for each message, and `async greet(websocket)` before the first.
    """

    def __init__(self, answer=None, greet=None, **options):
        self.answer, self.greet = answer or echo, greet
        self.sockets, self.seen, self.goodbyes = [], [], []
        app = Starlette(routes=[Route("/login", _login), WebSocketRoute("/ws{rest:path}", self._serve)])
        config = uvicorn.Config(app, log_config=None, loop="asyncio", timeout_graceful_shutdown=0.1, **options)
        self._server = uvicorn.Server(config)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.url = f"{'wss' if 'ssl_certfile' in options else 'ws'}://127.0.0.1:{self.port}/ws"
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True

    def close(self):
        self.stop()
        self._thread.join()

    async def _serve(self, websocket):
        if websocket.query_params.get("refuse"):
            await websocket.close()
            return
        await websocket.accept("chat.v2" if "chat.v2" in websocket.scope["subprotocols"] else None)
        self.sockets.append(websocket)
        with suppress(WebSocketDisconnect, RuntimeError, asyncio.CancelledError):
            if self.greet:
                await self.greet(websocket)
            while (event := await websocket.receive())["type"] == "websocket.receive":
                self.seen.append(message := event["bytes"] if event.get("text") is None else event["text"])
                await self.answer(websocket, message)
            self.goodbyes.append(event["code"])


async def _login(request):
    response = JSONResponse({})
    response.set_cookie("sid", f"session-of-{request.query_params['user']}")
    return response


async def echo(websocket, message):
    await (websocket.send_text if isinstance(message, str) else websocket.send_bytes)(message)


async def ticks(websocket, message=None):
    """Each says that it was sent half a second ago."""
    for n in range(5):
        await websocket.send_text(json.dumps({"n": n, "at": time.time() - 0.5}))
        await asyncio.sleep(0.02)


def frame(opcode, payload=b"", *, fin=True, rsv=0):
    size = len(payload)
    length = bytes([size]) if size < 126 else b"\x7e" + size.to_bytes(2) if size < 2**16 else b"\x7f" + size.to_bytes(8)
    return bytes([fin << 7 | rsv << 4 | opcode]) + length + payload


class Scripted(Server):
    """It answers each message with the next of `replies` in turn, in one write, and then cuts the connection if `cut`.

    `frames` has the opcode and payload of all that came.
    """

    def __init__(self, *replies, cut=False, pongs=True, greeting=b"", **options):
        self.replies, self.cut, self.pongs, self.frames = itertools.cycle(replies), cut, pongs, []
        self.greeting = greeting  # it leaves in one write with the handshake's answer
        super().__init__(self._upgraded, **options)

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}/"

    async def _upgraded(self, seen, writer):
        key = seen.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        writer.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %b\r\n\r\n%b" % (accept, self.greeting)
        )
        reader = writer._reader
        while not writer.is_closing():
            first, second = await reader.readexactly(2)
            mask = await reader.readexactly(4)
            payload = bytes(byte ^ mask[n % 4] for n, byte in enumerate(await reader.readexactly(second & 127)))
            self.frames.append((opcode := first & 15, payload))
            if opcode == PING and self.pongs:
                writer.write(frame(PONG, payload))
            elif opcode == TEXT:
                writer.write(next(self.replies))
            if opcode == CLOSE or (opcode == TEXT and self.cut):
                writer.close()

"""The opening handshake, with the URL, headers and TLS that `http` would use."""

import asyncio
import logging
import os
import socket
from contextlib import suppress

from picows import WSHandshakeError, WSInvalidStatusError, WSInvalidURL, ws_connect

from runner.clients.dial import dial
from runner.clients.tls import Tls
from runner.load.drivers.base import MAX_REPLY_BYTES
from runner.load.drivers.http.request import Origin
from runner.load.drivers.simple import OpFailed
from runner.load.drivers.websocket.connection import BROKEN, Connection, Receiver
from runner.load.op import kind_of

_SILENT = logging.LoggerAdapter(logging.Logger("websocket", logging.CRITICAL))  # each fault is an operation's error


class Opener:
    """Opens WebSockets to one origin."""

    def __init__(self, origin: Origin, tls: Tls, subprotocols: tuple[str, ...]) -> None:
        self.origin, self._subprotocols = origin, subprotocols
        self._context = tls.context(["http/1.1"]) if origin.secure else None
        self._naming = {"server_hostname": tls.server_name or origin.host} if origin.secure else {}
        self._address: str | None = None  # the last that answered

    async def open(self, request: bytes, receiver: Receiver) -> Connection:
        """`request` is a plain GET, to which the upgrade is added. Raises OpFailed."""
        origin = self.origin
        try:
            sock, self._address = await dial(origin.host, origin.port, preferred=self._address)
            connection = await self._upgrade(sock, request, receiver)
        except OSError as error:
            raise OpFailed(kind_of(error), cannot_connect(error, origin)) from None
        except (WSHandshakeError, WSInvalidURL) as error:
            raise _refusal(error) from None
        chosen = connection.transport.response.headers.get("Sec-WebSocket-Protocol")
        if chosen not in (self._subprotocols or [None]):
            connection.drop()
            offered = ", ".join(self._subprotocols) or "none"
            raise OpFailed("subprotocol", f"the server chose {chosen or 'no subprotocol'}, and was offered {offered}")
        return connection

    async def _upgrade(self, sock: socket.socket, request: bytes, receiver: Receiver) -> Connection:
        line, *lines = request.decode(errors="replace").removesuffix("\r\n\r\n").split("\r\n")
        headers = [(name, value) for name, _, value in (each.partition(": ") for each in lines)]
        if self._subprotocols:
            headers.append(("Sec-WebSocket-Protocol", ", ".join(self._subprotocols)))
        connection = Connection(receiver)
        try:
            _, upgraded = await ws_connect(
                lambda: connection,
                self.origin.url.replace("http", "ws", 1) + line.split(" ")[1],
                ssl_context=self._context,
                socket_factory=lambda _: sock,
                extra_headers=headers,
                max_frame_size=MAX_REPLY_BYTES,
                max_redirects=0,
                websocket_handshake_timeout=None,
                enable_auto_pong=False,
                read_buffer_init_size=4096,
                use_aiofastnet=True,  # its own transports, which cost less than the loop's
                logger_name=_SILENT,
                **self._naming,  # type: ignore[arg-type]
            )
        except asyncio.CancelledError:  # picows would keep the connection
            connection.receiver = None
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            raise
        if upgraded is None:
            raise ConnectionResetError("the server closed the connection without answering the handshake")
        return connection


def _refusal(error: Exception) -> OpFailed:
    if isinstance(error, WSInvalidStatusError) and error.response:
        status = error.response.status
        detail = f"the handshake was answered with {status.value} {status.phrase}, and not with a WebSocket"
        return OpFailed(f"http_{status.value}", detail, status=status.value)
    return OpFailed(BROKEN, str(error))


def cannot_connect(error: OSError, origin: Origin) -> str:
    why = getattr(error, "verify_message", None) or error.strerror or str(error) or kind_of(error).replace("_", " ")
    if isinstance(error, ConnectionError) and error.errno:
        why = os.strerror(error.errno)
    return f"cannot connect to {origin.host}:{origin.port}: {why}"

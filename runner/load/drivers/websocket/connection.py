"""One open WebSocket. picows reads and writes its frames, and this makes messages of them, by RFC 6455."""

import asyncio
from contextlib import suppress
from typing import Protocol

from picows import WSCloseCode, WSFrame, WSListener, WSMsgType, WSProtocolError, WSTransport

from runner.load.drivers.base import MAX_REPLY_BYTES
from runner.load.drivers.parts import MESSAGE_TOO_LARGE
from runner.load.drivers.websocket.flood import FLOOD_FRAMES, ReadInTurns

TEXT, BINARY = WSMsgType.TEXT, WSMsgType.BINARY
CLOSED, BROKEN = "websocket_closed", "bad_response"

Message = str | bytes


class Receiver(Protocol):
    def connected(self, connection: "Connection") -> None:
        """It is told before any message."""

    def take(self, message: Message, size: int) -> None: ...

    def take_early(self, message: Message, size: int) -> None:
        """A message that began to arrive before this receiver listened."""

    def lost(self, kind: str, detail: str) -> None: ...


class Connection(WSListener):
    """`unread` is how many bytes have come after the last frame that was read."""

    __slots__ = (  # without them, attributes of a compiled class's subclass are slow to read
        "_fragments_are", "_is_early", "_is_flooded", "_reaping", "fragments", "gone", "is_open", "ponged", "receiver",
        "transport", "unread",
    )  # fmt: skip
    transport: WSTransport

    def __init__(self, receiver: Receiver) -> None:
        self.receiver: Receiver | None = receiver
        self.is_open, self.unread = True, 0
        self.ponged, self.gone = asyncio.Event(), asyncio.Event()
        self._is_early = self._is_flooded = False
        self.fragments: bytearray | None = None
        self._fragments_are = TEXT
        self._reaping: asyncio.Task[None] | None = None

    @property
    def is_in_a_message(self) -> bool:
        return bool(self.unread) or self.fragments is not None

    def disown_the_message_under_way(self) -> None:
        self._is_early = self.is_in_a_message

    def look_for_a_flood(self, size: int) -> None:
        """After a frame or a message of `size` bytes that is not the end of an answer."""
        if self.unread > FLOOD_FRAMES * (size + 2) and not (self._is_flooded or self.transport.is_secure):
            self._is_flooded, transport = True, self.transport.underlying_transport
            transport.set_protocol(ReadInTurns(transport))

    def say_goodbye(self) -> None:
        """Begin the closing handshake. `gone` is set when the server has done its part."""
        if self.is_open:
            self.is_open = False
            self.transport.send_close(WSCloseCode.OK)

    def drop(self) -> None:
        """Close without waiting for the server. The receiver hears no more."""
        self.receiver = None
        self.say_goodbye()
        self.transport.disconnect(graceful=False)

    def on_ws_connected(self, transport: WSTransport) -> None:
        self.transport = transport
        if self.receiver:
            self.receiver.connected(self)

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        try:
            self.unread, kind = frame.tail_size, frame.msg_type
            if transport.is_close_frame_sent:
                if kind == WSMsgType.CLOSE:
                    transport.disconnect()
            elif frame.rsv1 or frame.rsv2 or frame.rsv3:
                self._refuse(WSCloseCode.PROTOCOL_ERROR, "a frame uses an extension that was not agreed")
            elif frame.fin and self.fragments is None and (kind is TEXT or kind is BINARY):
                self._deliver(kind, frame.get_payload_as_bytes())
            elif kind in (TEXT, BINARY, WSMsgType.CONTINUATION):
                self._fragment(kind, frame)
            else:
                self._control(kind, frame)
        except Exception as error:  # picows would only log it, and an operation would be lost
            asyncio.get_running_loop().call_exception_handler({"message": repr(error), "exception": error})

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self.gone.set()
        self._reaping = asyncio.create_task(_forget_why(transport))
        ours = transport.close_handshake.sent if transport.close_handshake else None
        if not self.is_open:
            return
        if ours is None:
            self._end("connection_reset", "the connection ended without a close frame")
        elif ours.code == WSCloseCode.MESSAGE_TOO_BIG:
            self._end(*MESSAGE_TOO_LARGE)
        else:
            self._end(BROKEN, f"the server broke the WebSocket protocol: {ours.reason}")

    def pause_writing(self) -> None:
        """A worker has one message under way at most, so nothing piles up."""

    def resume_writing(self) -> None:
        pass

    def _deliver(self, kind: WSMsgType, data: bytes) -> None:
        try:
            message = data.decode() if kind is TEXT else data
        except UnicodeDecodeError:
            self._refuse(WSCloseCode.INVALID_TEXT, "a text message is not UTF-8")
            return
        if (receiver := self.receiver) is None:
            return
        if self._is_early:
            self._is_early = False
            receiver.take_early(message, len(data))
        else:
            receiver.take(message, len(data))

    def _fragment(self, kind: WSMsgType, frame: WSFrame) -> None:
        self.look_for_a_flood(frame.payload_size)
        if (kind == WSMsgType.CONTINUATION) != (self.fragments is not None):
            self._refuse(WSCloseCode.PROTOCOL_ERROR, "the fragments of a message are out of order")
            return
        if self.fragments is None:
            self.fragments, self._fragments_are = bytearray(), kind
        self.fragments += frame.get_payload_as_memoryview()
        if len(self.fragments) > MAX_REPLY_BYTES:
            self._close(WSCloseCode.MESSAGE_TOO_BIG, *MESSAGE_TOO_LARGE)
        elif frame.fin:
            data, self.fragments = bytes(self.fragments), None
            self._deliver(self._fragments_are, data)

    def _control(self, kind: WSMsgType, frame: WSFrame) -> None:
        payload = frame.get_payload_as_bytes()
        self.look_for_a_flood(len(payload))
        self._is_early = self._is_early and self.fragments is not None
        if kind == WSMsgType.PING:
            self.transport.send_pong(payload)
        elif kind == WSMsgType.PONG:
            self.ponged.set()
        else:
            code = f"code {int.from_bytes(payload[:2])}" if payload else "no code"
            reason = f": {payload[2:].decode(errors='replace')}" if payload[2:] else ""
            self._close(WSCloseCode.OK, CLOSED, f"the server closed the WebSocket with {code}{reason}")

    def _refuse(self, code: WSCloseCode, why: str) -> None:
        self._close(code, BROKEN, f"the server broke the WebSocket protocol: {why}")

    def _close(self, code: WSCloseCode, kind: str, detail: str) -> None:
        self.transport.send_close(code)
        self.transport.disconnect(graceful=False)
        self._end(kind, detail)

    def _end(self, kind: str, detail: str) -> None:
        receiver, self.receiver, self.is_open, self.fragments = self.receiver, None, False, None
        self.ponged.set()  # none will come
        if receiver:
            receiver.lost(kind, detail)


async def _forget_why(transport: WSTransport) -> None:
    """picows keeps a protocol error in a future, and the loop takes one that nobody has read for a fault."""
    with suppress(WSProtocolError):
        await transport.wait_disconnected()

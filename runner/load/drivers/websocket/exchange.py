"""A worker's socket, and which of its messages are the reply to which operation.

A WebSocket does not pair replies with requests. A message that was left over from before would end an operation in no
time, so greetings are passed over, a socket is dropped with an operation that is given up, and a stray message that
could pass for a reply is an error.
"""

import asyncio
from collections import deque
from time import monotonic

from picows import WSMsgType

from runner.clients.text import decoded
from runner.load.drivers.base import Generator
from runner.load.drivers.parts import PartedReply
from runner.load.drivers.simple import OpFailed
from runner.load.drivers.websocket.connection import Connection, Message
from runner.load.drivers.websocket.opening import Opener
from runner.load.drivers.websocket.plan import TELL_THEM_APART
from runner.load.op import Op

Outgoing = tuple[WSMsgType, bytes]

SWITCHED = 101
PONG_S = 1.0
MOST_STRAYS, MOST_STRAY_BYTES = 1024, 2**20  # that are kept; beyond either, the oldest go
_STRAY = ("unexpected_message", f"a message that nothing had asked for could pass for the reply: {TELL_THEM_APART}")
_STRAYS_SEEN = (
    "A WebSocket got messages between operations. Any such that came during one count in `records`, "
    "`first_message_ms` and `message_gap_ms`."
)
_NO_PONG = f"A WebSocket's first ping got no pong within {PONG_S:g} s, which an operation that opened it waited for."


class Socket:
    """It is the Receiver of its connection, and serves one `reply` at a time. Once closed, it stays so."""

    connection: Connection  # once the server has accepted it

    def __init__(self, target: int, generator: Generator) -> None:
        self.target, self.is_open = target, False
        self.task: asyncio.Task[None] | None = None  # that will begin an operation here
        self.slowest_s = 0.0  # of its operations
        self.headers: dict[str, str] = {}
        self._generator, self._first_message_came = generator, generator.first_message_came
        self._reply: PartedReply | None = None
        self._plain: Op | None = None  # in place of `_reply`, for an operation of `expect_plainly`
        self._plain_size = 0
        self._last_asked: PartedReply | None = None  # of the last operation, if that sent a message
        self._has_sent = False
        self._strays: deque[tuple[Message, int]] = deque()
        self._stray_bytes = 0
        self._loss: tuple[str, str] | None = None

    @property
    def could_mislead(self) -> bool:
        """Whether its last operation sent a message, and could have taken another's reply for its own."""
        return self._last_asked is not None and not self._last_asked.until_varies

    async def open(self, opener: Opener, handshake: bytes) -> None:
        """Raises OpFailed."""
        await opener.open(handshake, self)
        self.is_open = self.connection.is_open
        headers = self.connection.transport.response.headers
        self.headers = {name.lower(): ", ".join(headers.getall(name)) for name in headers}

    async def pass_the_greeting(self) -> None:
        """What a server says by itself on a new socket comes before its pong."""
        self.connection.transport.send_ping()
        try:
            await asyncio.wait_for(self.connection.ponged.wait(), PONG_S)
        except TimeoutError:
            self._generator.warn(_NO_PONG)

    def require_open(self) -> None:
        if self._loss:
            raise OpFailed(*self._loss)

    def ask(self, reply: PartedReply, outgoing: Outgoing) -> None:
        if self._strays:
            misleads = self._has_sent and any(map(reply.could_be_ended_by, self._stray_values()))
            if self._has_sent and not misleads:
                self._generator.warn(_STRAYS_SEEN)
            self._forget_strays()
            if misleads:
                self.drop()
                reply.op.never_sent = True
                reply.op.fail(*_STRAY)
                return
        reply.opened(SWITCHED, self.headers)
        reply.size += len(outgoing[1])
        self._reply = self._last_asked = reply
        self._has_sent = True
        self.connection.transport.send(*outgoing)

    def expect_plainly(self, op: Op, size: int) -> bool:
        """In place of `ask` when nothing reads the reply, for a caller that then sends `size` bytes itself.

        Gives False unless the socket has been quiet since its last reply.
        """
        connection = self.connection if self.is_open else None
        if not connection or self._strays or connection.unread or connection.fragments is not None:
            return False
        op.state, op.target, self._plain, self._plain_size = self, self.target, op, size
        return True

    def listen(self, reply: PartedReply) -> None:
        """For what comes from now on."""
        self._forget_strays()
        reply.opened(SWITCHED, self.headers)
        self._reply, self._last_asked = reply, None

    def listen_from_the_start(self, reply: PartedReply) -> None:
        """On a new socket, whose first messages may have come with the handshake's answer."""
        first = list(self._strays)
        self.listen(reply)
        for message, size in first:
            self.take(message, size)
        if self._loss:
            self.lost(*self._loss)

    def has_a_reply_too_many(self) -> bool:
        """After the last operation. A closed loop leaves no time between two in which that would have shown."""
        reply = self._last_asked
        return bool(reply and any(map(reply.could_be_ended_by, self._stray_values())))

    def drop(self) -> None:
        if self.task:
            self.task.cancel()
        self.is_open, self.task, self._reply = False, None, None
        self._last_asked = self._plain = None
        if hasattr(self, "connection"):
            self.connection.drop()

    # What a connection tells its Receiver.

    def connected(self, connection: Connection) -> None:
        self.connection = connection

    def take(self, message: Message, size: int) -> None:
        if op := self._plain:
            self._plain, now = None, monotonic()
            if now - op.sent > self.slowest_s:
                self.slowest_s = now - op.sent
            self._first_message_came(op.scheduled, now - op.scheduled)
            op.ok(self._plain_size + size, 1, SWITCHED)
            return
        if (reply := self._reply) is None:
            self._keep_stray(message, size)
            return
        wants_more = reply.message(message if type(message) is str else _as_text(message), size)
        if wants_more and (reply.has_until or reply.is_watch):
            self.connection.look_for_a_flood(size)
            return
        if self._last_asked is None:  # it only listens, so the next message ends the next operation
            self.connection.look_for_a_flood(size)
        self._reply = None
        if (took_s := monotonic() - reply.op.sent) > self.slowest_s:
            self.slowest_s = took_s
        if reply.has_until and reply.is_spoiled:  # the rest of it is still to come
            self.drop()
        reply.ended()

    def take_early(self, message: Message, size: int) -> None:
        reply = self._reply
        if reply is None or self._last_asked is None:
            self.take(message, size)
        elif reply.could_be_ended_by(_as_text(message)):
            self.drop()
            reply.failed(*_STRAY)

    def lost(self, kind: str, detail: str) -> None:
        op = self._reply.op if self._reply else self._plain
        self._reply, self._plain, self.is_open, self._loss = None, None, False, (kind, detail)
        if op:
            op.fail(kind, detail)

    def _keep_stray(self, message: Message, size: int) -> None:
        self.connection.look_for_a_flood(size)
        self._strays.append((message, size))
        self._stray_bytes += size
        if not self.is_open:  # `open` is about to return, and `listen_from_the_start` needs them all
            return
        while len(self._strays) > MOST_STRAYS or (self._stray_bytes > MOST_STRAY_BYTES and len(self._strays) > 1):
            self._stray_bytes -= self._strays.popleft()[1]

    def _stray_values(self) -> list[str]:
        return [_as_text(message) for message, _ in self._strays]

    def _forget_strays(self) -> None:
        self._strays.clear()
        self._stray_bytes = 0


def _as_text(message: Message) -> str:
    return message if isinstance(message, str) else decoded(message, None)

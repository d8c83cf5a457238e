"""The generator's half of the `websocket` driver: a socket for each worker, opened when it is needed."""

import asyncio
import math
import sys
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress

from runner.clients.dial import dial
from runner.load.data import json_as_typed
from runner.load.drivers.base import Driver, Generator
from runner.load.drivers.http.driver import EXPECTED_S, FILL_AT_ONCE, FILL_S, FIRST_CONNECTION_S
from runner.load.drivers.parts import PartedReply, reply_to
from runner.load.drivers.simple import OpFailed
from runner.load.drivers.targets import Targets
from runner.load.drivers.websocket.connection import BINARY, TEXT
from runner.load.drivers.websocket.exchange import Outgoing, Socket
from runner.load.drivers.websocket.opening import Opener, cannot_connect
from runner.load.drivers.websocket.plan import WebSocketSettings
from runner.load.op import Op
from runner.load.template import json_maker, value_maker, varies
from runner.results.failures import Failure, SetupFailure

LINGER_S = (0.1, 2.0)  # the least and the most that the end waits for a reply too many
GOODBYE_S = 1.0


class WebSocketDriver(Driver):
    """`Op.state` is the operation's Socket. The steps of a flow share those in `Op.sockets`, by their handshakes."""

    settings: WebSocketSettings

    def __init__(self, settings: WebSocketSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._openers = [Opener(origin, settings.tls, settings.subprotocols) for origin in settings.origins]
        self._handshakes = [handshake.maker() for handshake in settings.handshakes]
        self._constants = [constant[0] for each in settings.handshakes if (constant := each.constant())]
        self._is_constant = len(self._constants) == len(self._handshakes)
        self._key = sys.intern(repr((settings.origins, settings.tls, settings.subprotocols, self._constants)))
        self._make_outgoing = _outgoing_maker(settings.send) if varies(settings.send) else None
        self._same_outgoing = None if settings.send is None or self._make_outgoing else _outgoing(settings.send)
        self._targets = Targets(len(self._openers), generator.index, self._probe)
        self._spares: list[Socket] = []  # opened before the load
        self._opened: dict[int, tuple[object, Socket]] = {}  # by worker: the last that was opened here, and its key
        self._probes: set[asyncio.Task[None]] = set()
        self._unsent: list[tuple[Socket, Outgoing]] = []
        self._call_soon = asyncio.get_running_loop().call_soon
        self._misled = 0

    async def open(self) -> None:
        problems = await asyncio.gather(*map(self._reach, range(len(self._openers))))
        if all(problems):
            raise SetupFailure("; ".join(dict.fromkeys(filter(None, problems))))
        for target, problem in enumerate(problems):
            if problem:
                self._targets.down(target)
                self.generator.warn(f"A target was down when the load started: {problem}")
        if self._spares:
            await self._fill([socket.target for socket in self._spares])

    def send(self, op: Op) -> None:
        key = self._key if self._is_constant else (self._key, *[make(op)[0] for make in self._handshakes])
        outgoing = make(op) if (make := self._make_outgoing) else self._same_outgoing
        socket = op.sockets.get(key)
        if socket and outgoing and not op.make_reply and socket.expect_plainly(op, len(outgoing[1])):
            if not self._unsent:
                self._call_soon(self._flush)
            self._unsent.append((socket, outgoing))
            return
        reply = reply_to(op, self.generator)
        if socket is None or not socket.is_open:
            socket = self._replace(op, key)
        op.state, op.target = socket, socket.target
        if not socket.is_open:
            self._soon(socket, self._open_and_begin(socket, reply, outgoing, self._handshake(op)))
        elif outgoing is None:
            socket.listen(reply)
        elif socket.connection.is_in_a_message:
            self._soon(socket, self._ask_after_reading(socket, key, reply, outgoing))
        else:
            socket.ask(reply, outgoing)

    def abort(self, op: Op) -> None:
        socket: Socket = op.state
        if socket.task and not socket.is_open:
            self._targets.down(socket.target)
        socket.drop()

    async def close(self) -> None:
        for probe in self._probes:
            probe.cancel()
        used = [socket for _, socket in self._opened.values()]
        if slowest_s := max((socket.slowest_s for socket in used if socket.could_mislead), default=0.0):
            await asyncio.sleep(min(max(2 * slowest_s, LINGER_S[0]), LINGER_S[1]))
        self._misled = sum(socket.could_mislead and socket.has_a_reply_too_many() for socket in used)
        connections = [socket.connection for socket in (*used, *self._spares) if socket.is_open]
        for connection in connections:
            connection.say_goodbye()
        with suppress(TimeoutError):
            async with asyncio.timeout(GOODBYE_S):
                for connection in connections:
                    await connection.gone.wait()
        for socket in (*used, *self._spares):
            socket.drop()

    def summary(self) -> int:
        return self._misled

    def _flush(self) -> None:
        """It runs before the loop reads again. Messages that leave in a row have to wake their server only once."""
        unsent, self._unsent = self._unsent, []
        for socket, (kind, data) in unsent:
            if socket.is_open:
                socket.connection.transport.send(kind, data)

    def _replace(self, op: Op, key: object) -> Socket:
        """A worker has one socket from each step, so the last goes when the URL or a header has changed."""
        if last := self._opened.get(op.worker):
            last[1].drop()
            if op.sockets.get(last[0]) is last[1]:
                del op.sockets[last[0]]
        while self._spares and not self._spares[-1].is_open:
            self._spares.pop()
        socket = self._spares.pop() if self._spares else Socket(self._targets.pick(), self.generator)
        self._opened[op.worker] = key, socket
        op.sockets[key] = socket
        return socket

    def _handshake(self, op: Op) -> bytes:
        request, _ = self._handshakes[op.target](op)
        return op.browser.with_cookies(self._openers[op.target].origin, request) if op.browser else request

    def _soon(self, socket: Socket, beginning: Coroutine[None, None, None]) -> None:
        socket.task = asyncio.create_task(beginning)
        socket.task.add_done_callback(self._task_ended)

    def _task_ended(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()):
            self.generator.give_up(Failure(f"the websocket driver failed: {error!r}"))

    async def _open_and_begin(
        self, socket: Socket, reply: PartedReply, outgoing: Outgoing | None, handshake: bytes
    ) -> None:
        takes_everything = outgoing is None or reply.is_watch
        try:
            await socket.open(self._openers[socket.target], handshake)
            if not takes_everything:
                await socket.pass_the_greeting()
                socket.require_open()
        except OpFailed as error:
            socket.task = None
            self._targets.down(socket.target)
            reply.op.never_sent = True
            reply.op.fail(error.kind, error.detail, unreachable=True, status=error.status)
            return
        socket.task = None
        self._targets.up(socket.target)
        if outgoing and not takes_everything:
            socket.connection.disown_the_message_under_way()
            socket.ask(reply, outgoing)
            return
        if outgoing:
            socket.connection.transport.send(*outgoing)
        socket.listen_from_the_start(reply)

    async def _ask_after_reading(self, socket: Socket, key: object, reply: PartedReply, outgoing: Outgoing) -> None:
        """What came together with the last reply has been read by now. It may have been a close."""
        socket.task, op = None, reply.op
        if socket.is_open:
            socket.connection.disown_the_message_under_way()
            socket.ask(reply, outgoing)
        else:
            op.state = socket = Socket(socket.target, self.generator)
            op.sockets[key], self._opened[op.worker] = socket, (key, socket)
            self._soon(socket, self._open_and_begin(socket, reply, outgoing, self._handshake(op)))

    async def _reach(self, target: int) -> str | None:
        """What stands in the way of a first socket. Only one that every worker could use is opened beforehand."""
        origin = self._openers[target].origin
        is_for_all = self._is_constant and not (self.settings.in_flow or self.generator.plan.work.is_watch)
        sends = self.settings.send is not None
        try:
            async with asyncio.timeout(max(self.generator.plan.request_timeout_s, FIRST_CONNECTION_S)):
                await (self._add_spare(target) if is_for_all and sends else self._dial(target))
        except OpFailed as error:
            return error.detail
        except OSError as error:
            return cannot_connect(error, origin)
        return None

    async def _dial(self, target: int) -> None:
        origin = self._openers[target].origin
        sock, _ = await dial(origin.host, origin.port)
        sock.close()

    async def _add_spare(self, target: int) -> None:
        socket = Socket(target, self.generator)
        try:
            await socket.open(self._openers[target], self._constants[target])
            await socket.pass_the_greeting()
        except asyncio.CancelledError:
            socket.drop()
            raise
        socket.require_open()
        self._spares.append(socket)

    async def _fill(self, targets: list[int]) -> None:
        plan, wanted = self.generator.plan, len(self.generator.workers)
        if plan.rate:
            wanted = min(wanted, math.ceil(plan.rate.start / plan.generators * EXPECTED_S))
        turns = iter(range(len(targets), wanted))

        async def add_some() -> None:
            with suppress(OpFailed):  # an operation will meet it again, and count it
                for turn in turns:
                    await self._add_spare(targets[turn % len(targets)])

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(add_some() for _ in range(FILL_AT_ONCE))), FILL_S)

    def _probe(self, target: int) -> None:
        async def attempt() -> None:
            with suppress(OSError):
                await asyncio.wait_for(self._dial(target), FIRST_CONNECTION_S)
                self._targets.up(target)

        self._probes.add(task := asyncio.create_task(attempt()))
        task.add_done_callback(self._probes.discard)


def _outgoing_maker(send: object) -> Callable[[Op], Outgoing]:
    if isinstance(send, Mapping | list):
        as_json = json_maker(send)
        return lambda op: (TEXT, as_json(op))
    make = value_maker(send)
    return lambda op: _outgoing(make(op))


def _outgoing(value: object) -> Outgoing:
    if isinstance(value, bytes):
        return BINARY, value
    return TEXT, (value if isinstance(value, str) else json_as_typed(value)).encode()

"""The runner's one connection to an agent, for the whole run."""

import asyncio
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from runner.process.command import Command
from runner.process.process import Process
from runner.process.reaper import Reaper, SpawnError
from runner.results.failures import Failure, Invalid, SetupFailure, tail
from runner.services.places import bundle
from runner.services.places.roots import new_root
from runner.services.places.ssh import CONNECT_S, Destination
from runner.services.places.wire import Message, Wire

PATIENCE_S = 6.0
OPENING_S = 3 * CONNECT_S  # there may be jump hosts on the way
CLEANING_S = 60.0
MAX_PRINTED_BYTES = 2**16
SHOWN_CHARACTERS = 400
_ERRORS: dict[str, type[Failure]] = {"SpawnError": SpawnError, "SetupFailure": SetupFailure}
_HINTS = {
    "Host key verification failed": "connect once with ssh yourself, so that the host's key is known",
    "Permission denied (": "the runner never prompts, so it needs a key or an agent",
    "python3": "the host needs Python 3.9 or later, as python3",
}


class HostLost(Invalid):
    """Nothing is known any more of what runs there, so it counts neither as alive nor as dead."""


class Listener(Protocol):
    """One command under the agent."""

    def event(self, message: Message, data: bytes) -> None: ...

    def lose(self) -> None: ...


@dataclass(frozen=True)
class Answer:
    """The reply to a request, with the moments at which it left and came, on both machines' monotonic clocks."""

    result: Any
    sent: float
    received_there: float
    replied_there: float
    received: float

    def bounds(self, moment_there: float) -> tuple[float, float]:
        """Between which of our moments one of the agent's lies, which fell while it had the request."""
        return self.sent + moment_there - self.received_there, self.received - (self.replied_there - moment_there)


class Host:
    """It connects at its first request. Once it is lost it stays so, since its agent has then ended everything.

    `on_open` is told before anything is made there and when `engines` grows, and `on_clean` once all of that is gone.
    """

    def __init__(
        self,
        destination: Destination,
        reaper: Reaper,
        env: Mapping[str, str],
        on_open: Callable[["Host"], None],
        on_clean: Callable[["Host"], None],
        run: str = "",
    ) -> None:
        self.destination, self.name = destination, destination.to
        base = destination.dir if self.name else tempfile.gettempdir()
        self.root = new_root(Path(base), self.name, run)
        self.engines: dict[str, dict[str, str]] = {}  # the settings of those that the agent uses
        self.numbers = itertools.count(1)
        self.listeners: dict[int, Listener] = {}
        self.watchers: list[Callable[[Failure], None]] = []
        self.listening: set[int] = set()  # the ports that were in use when it was reached
        self.pids: set[int] = set()
        self.lost: str | None = None
        self._reaper, self._env, self._on_open, self._on_clean = reaper, env, on_open, on_clean
        self._opening: asyncio.Task[None] | None = None
        self._wire: Wire | None = None
        self._client: Process | None = None
        self._local: subprocess.Popen[bytes] | None = None
        self._said = Path(os.devnull)  # what ssh and the agent write to their standard error
        self._printed = bytearray()  # and what comes on their standard output, up to the agent's greeting
        self._replies: dict[int, asyncio.Future[Message]] = {}
        self._ended = asyncio.Event()
        self._closing = False

    def __str__(self) -> str:
        return f"the host {self.name}" if self.name else "the agent for containers"

    async def connect(self) -> None:
        self._opening = self._opening or asyncio.ensure_future(self._open())
        await asyncio.shield(self._opening)

    async def request(self, op: str, data: bytes = b"", /, **arguments: object) -> Any:
        await self.connect()
        return (await self.answer(op, data, **arguments)).result

    def answer(self, op: str, data: bytes = b"", /, **arguments: object) -> "asyncio.Task[Answer]":
        """Send a request at once, over a connection that is open."""
        assert self._wire
        number, sent = next(self.numbers), time.monotonic()
        self._replies[number] = reply = asyncio.get_running_loop().create_future()
        self._wire.send({"id": number, "op": op, "arguments": arguments}, data)
        if self.lost:
            self._replies.pop(number).set_result({})
        return asyncio.ensure_future(self._answer(reply, sent))

    def post(self, op: str, /, **arguments: object) -> None:
        """A request whose reply does not matter."""
        if self._wire and not self.lost:
            self._wire.send({"id": 0, "op": op, "arguments": arguments})

    async def _answer(self, coming: asyncio.Future[Message], sent: float) -> Answer:
        if not (reply := await coming):
            raise HostLost(self.lost or "")
        if "error" in reply:
            place = f" (on {self.name})" if self.name else ""
            raise _ERRORS.get(reply["kind"], Failure)(f"{reply['error']}{place}")
        return Answer(reply["result"], sent, reply["received"], reply["replied"], reply["arrived"])

    def _take(self, message: Message, data: bytes) -> None:
        if "reply" in message:
            if (reply := self._replies.pop(message["reply"], None)) and not reply.done():
                reply.set_result(message | {"arrived": time.monotonic()})
        elif message["event"] == "cleaned":
            self._on_clean(self)
            self._end("its agent was told to end")
        elif message["event"] == "engine":
            self.engines[message["name"]] = message["settings"]
            self._on_open(self)
        elif listener := self.listeners.get(message["handle"]):
            listener.event(message, data)

    def _end(self, why: str) -> None:
        if self.lost:
            return
        said = " ".join(tail(self._said, lines=1).removeprefix("…").split())
        self.lost = f"{self} was lost: {why}" + (f" ({said})" if said else "")
        for watcher in [] if self._closing else self.watchers:
            watcher(HostLost(self.lost))
        for listener in list(self.listeners.values()):
            listener.lose()
        while self._replies:
            if not (reply := self._replies.popitem()[1]).done():
                reply.set_result({})
        self._ended.set()
        self._hang_up()

    async def _open(self) -> None:
        self._on_open(self)
        ours, theirs = socket.socketpair()
        with ours:
            self._stderr = tempfile.TemporaryFile("ab")  # noqa: SIM115 - it is read for as long as the connection lasts
            self._said = Path(f"/proc/self/fd/{self._stderr.fileno()}")
            with theirs:
                await self._start(theirs.fileno(), self._stderr.fileno())
            ours.setblocking(False)
            try:
                async with asyncio.timeout(OPENING_S):
                    with suppress(ConnectionError):  # what it printed before it hung up is still to be read
                        await asyncio.get_running_loop().sock_sendall(ours, bundle.opening(self.root))
                    await self._greeting(ours)
            except (TimeoutError, ConnectionError) as error:
                raise await self._unreachable(timed_out=isinstance(error, TimeoutError)) from None
            ours.setblocking(True)
            self._socket = ours.dup()
            self._wire = Wire(os.dup(ours.fileno()), os.dup(ours.fileno()), PATIENCE_S, self._take, self._end)
        self.listening = set((await self.answer("hello")).result["listening"])

    async def _start(self, channel: int, said: int) -> None:
        if not self.name:  # it must outlive the runner to remove containers, and so is no child of the reaper
            argv = [sys.executable, "-I", "-S", "-c", bundle.ENTRY]
            self._local = subprocess.Popen(
                argv, stdin=channel, stdout=channel, stderr=said, env=self._env, cwd="/", start_new_session=True
            )
            return
        argv = [*self.destination.argv(), f"exec python3 -I -S -c '{bundle.ENTRY}'"]
        joined = ["sh", "-c", 'exec "$@" <&3 >&3 2>&4 3>&- 4>&-', "sh", *argv]
        env = {**self._env, "SSH_ASKPASS_REQUIRE": "never"}  # BatchMode does not reach the ssh of a jump host
        self._client = await self._reaper.spawn(Command(joined, Path.cwd(), env, Path(os.devnull), fds=[channel, said]))

    async def _greeting(self, channel: socket.socket) -> None:
        """A login script may print before it. Bytes are taken singly, since those after it belong to the Wire."""
        while not self._printed.endswith(b"\n" + bundle.GREETING + b"\n"):
            byte = await asyncio.get_running_loop().sock_recv(channel, 1)
            if not byte or len(self._printed) > MAX_PRINTED_BYTES:
                raise ConnectionResetError
            self._printed += byte

    async def _unreachable(self, *, timed_out: bool) -> SetupFailure:
        if self._client:
            await self._client.wait_at_most(0 if timed_out else 1)
            await self._client.stop(grace_s=0)
        said = " ".join(tail(self._said, lines=4).removeprefix("…").split())
        if not timed_out:  # an agent that does not get to its greeting removes what it made
            self._on_clean(self)
        cause = f"there was no answer in {OPENING_S} s. {said}" if timed_out else said or "it closed the connection"
        if len(self._printed) > MAX_PRINTED_BYTES:
            cause = f"its login prints more than {MAX_PRINTED_BYTES // 1024} KiB"
        printed = " ".join(self._printed.decode(errors="replace").split())
        shown = printed if len(printed) <= SHOWN_CHARACTERS else f"…{printed[-SHOWN_CHARACTERS:]}"
        hint = next((f" ({advice})" for sign, advice in _HINTS.items() if sign in said), "")
        return SetupFailure(f"cannot use {self}: {cause.strip()}{hint}" + (f"; it printed: {shown}" if shown else ""))

    def _hang_up(self) -> None:
        if self._wire:
            self._wire.close()
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()

    async def close(self) -> None:
        """Have the agent remove all that is left, and wait until it has."""
        if not self._opening:
            return
        self._closing = True
        self._opening.cancel()
        await asyncio.gather(self._opening, return_exceptions=True)
        if self._wire:
            self.post("end")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), CLEANING_S)
            self._end("it did not end")
        if self._client:
            await self._client.stop(grace_s=1)
        if self._local:
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._local.wait, CLEANING_S)

"""Generators as processes of this machine, each forked from a server that the run's first load starts."""

import asyncio
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from runner.load import protocol
from runner.load.control.sequence import BadReport, ReportSequence
from runner.load.control.transport import Machine
from runner.load.plan import LoadPlan
from runner.load.protocol import Assign, Failed, Order, Report
from runner.process.command import Command
from runner.process.fork_server import ForkServers
from runner.process.group import Group
from runner.process.process import Process
from runner.results.failures import Invalid, tail

T = TypeVar("T")


@dataclass(frozen=True)
class Launched:
    """A generator process that waits for its Assign."""

    process: Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def close(self) -> None:
        self.writer.transport.abort()
        # That ends a sound generator, and saves searching every process of the machine for its tree.
        await asyncio.wait([self.process.gone], timeout=0.05)
        await self.process.stop(grace_s=0.5)


class LocalCell(Protocol):
    """The part of the step's context that local generators need."""

    @property
    def processes(self) -> Group: ...

    @property
    def env(self) -> Mapping[str, str]: ...

    async def shared(self, key: str, open: Callable[[], AbstractAsyncContextManager[T]]) -> T: ...


class LocalTransport:
    """What the generators print, which is nothing unless a user's driver does, goes to `log`."""

    lead_s = 0.01
    machines: Sequence[Machine] = ()

    def __init__(self, cell: LocalCell, cwd: Path, log: Path) -> None:
        self._cell, self._cwd, self._log = cell, cwd, log
        self._generators: list[Launched] = []
        self._listeners: list[asyncio.Task[None]] = []
        self._reports: asyncio.Queue[tuple[int, Report]] = asyncio.Queue()

    async def launch(self, plan: LoadPlan) -> None:
        self._reports = asyncio.Queue()
        servers = await self._cell.shared("fork servers", lambda: ForkServers(self._cell.processes.reaper))
        launches = [self._launch_one(servers, plan, index) for index in range(plan.generators)]
        # Every launch is waited for, so that none can add a generator after `close`.
        for error in await asyncio.gather(*launches, return_exceptions=True):
            if error:
                raise error

    def send(self, order: Order) -> None:
        for generator in self._generators:
            if not generator.writer.is_closing():
                generator.writer.write(protocol.frame(order))

    async def receive(self) -> tuple[int, Report]:
        return await self._reports.get()

    async def close(self) -> None:
        generators, self._generators = self._generators, []
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*(generator.close() for generator in generators))
        with suppress(OSError):
            if not self._log.stat().st_size:
                self._log.unlink()

    async def _launch_one(self, servers: ForkServers, plan: LoadPlan, index: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours)
            command = Command(protocol.COMMAND, self._cwd, self._cell.env, self._log, fds=[theirs.fileno()])
            try:
                process = await servers.spawn(command, _preload(plan), copy_pages=not plan.slow_client)
            except BaseException:
                writer.transport.abort()
                raise
        generator = Launched(self._cell.processes.adopt(process), reader, writer)
        self._generators.append(generator)
        writer.write(protocol.frame(Assign(plan, index)))
        self._listeners.append(asyncio.create_task(self._listen(index, generator, plan.warmup_s)))

    async def _listen(self, index: int, generator: Launched, warmup_s: float) -> None:
        sequence = ReportSequence(warmup_s)
        try:
            while (data := await protocol.read_frame(generator.reader)) is not None:
                self._reports.put_nowait((index, sequence.take(data)))
                if sequence.ended:
                    generator.writer.transport.abort()  # it waits for this before it exits
                    return
            why = f"it {await generator.process.wait()}"
        except BadReport as error:
            why = str(error)
        lost = Invalid(f"generator {index + 1} was lost: {why}", tail(self._log))
        self._reports.put_nowait((index, Failed(lost)))


def _preload(plan: LoadPlan) -> list[str]:
    """A plugin's own module is imported anew by each generator, since it may draw an id or start a thread."""
    module = plan.driver_reference.partition(":")[0]
    drivers_code = module if module.startswith("runner.") else "runner.plugin"
    return ["encodings.idna", drivers_code, *plan.preload]  # the first is for looking up a host

"""Generators as processes of this machine."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.load import protocol
from runner.load.control.sequence import BadReport, ReportSequence
from runner.load.control.transport import Machine
from runner.load.plan import LoadPlan
from runner.load.protocol import Assign, Failed, Order, Report
from runner.process.command import Command
from runner.process.group import Group
from runner.process.process import Process
from runner.results.failures import Invalid, tail


@dataclass(frozen=True)
class Launched:
    """A generator process that waits for its Assign."""

    process: Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def close(self) -> None:
        self.writer.transport.abort()
        await self.process.stop(grace_s=0.5)


async def launch(processes: Group, cwd: Path, env: Mapping[str, str], log: Path) -> Launched:
    ours, theirs = socket.socketpair()
    with theirs:
        reader, writer = await asyncio.open_connection(sock=ours)
        try:
            process = await processes.spawn(Command(protocol.COMMAND, cwd, env, log, fds=[theirs.fileno()]))
        except BaseException:
            writer.transport.abort()
            raise
    return Launched(process, reader, writer)


class LocalTransport:
    """What the generators print, which is nothing unless a user's driver does, goes to `log`."""

    lead_s = 0.02
    machines: Sequence[Machine] = ()

    def __init__(self, processes: Group, cwd: Path, env: Mapping[str, str], log: Path) -> None:
        self._processes, self._cwd, self._env, self._log = processes, cwd, env, log
        self._generators: list[Launched] = []
        self._listeners: list[asyncio.Task[None]] = []
        self._reports: asyncio.Queue[tuple[int, Report]] = asyncio.Queue()

    async def launch(self, plan: LoadPlan) -> None:
        self._reports = asyncio.Queue()
        for index in range(plan.generators):
            generator = await launch(self._processes, self._cwd, self._env, self._log)
            self._generators.append(generator)
            generator.writer.write(protocol.frame(Assign(plan, index)))
            self._listeners.append(asyncio.create_task(self._listen(index, generator, plan.warmup_s)))

    def send(self, order: Order) -> None:
        for generator in self._generators:
            if not generator.writer.is_closing():
                generator.writer.write(protocol.frame(order))

    async def receive(self) -> tuple[int, Report]:
        return await self._reports.get()

    async def close(self) -> None:
        generators, listeners, self._generators, self._listeners = self._generators, self._listeners, [], []
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*(generator.close() for generator in generators))
        with suppress(OSError):
            if not self._log.stat().st_size:
                self._log.unlink()

    async def _listen(self, index: int, generator: Launched, warmup_s: float) -> None:
        sequence = ReportSequence(warmup_s)
        try:
            while (data := await protocol.read_frame(generator.reader)) is not None:
                self._reports.put_nowait((index, sequence.take(data)))
                if sequence.ended:
                    return
            why = f"it {await generator.process.wait()}"
        except BadReport as error:
            why = str(error)
        lost = Invalid(f"generator {index + 1} was lost: {why}", tail(self._log))
        self._reports.put_nowait((index, Failed(lost)))

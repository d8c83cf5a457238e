"""One start of a container. The engine's client carries its output and its exit, and is never what a signal meets."""

from __future__ import annotations

import asyncio
import signal
from contextlib import suppress
from pathlib import Path

from runner.process.command import Exit
from runner.process.keeper import (
    OOM_CHECK_S,
    START_TICKS,
    ProcessTable,
    process_table,
    ran_out_of_memory,
)
from runner.process.process import Local, Process
from runner.process.reach import may_signal
from runner.process.tree import Tree
from runner.process.volley import Aim, Volley
from runner.results.failures import Failure
from runner.services.places.containers.engine import Engine
from runner.services.places.containers.first import felt


class RunningContainer(Local):
    """`pid` is that of its first process as the machine sees it, or 0 if that exited at once."""

    def __init__(self, engine: Engine, name: str, client: Process, pid: int, oom_mark: Path, oom_counter: str) -> None:
        super().__init__(pid, asyncio.ensure_future(self._follow(client)))
        self._engine, self._name, self._oom_mark = engine, name, oom_mark
        self._oom_counter = oom_counter
        self._born = self._birth(process_table())
        self._sending: set[asyncio.Future[None]] = set()
        self.is_frozen = False

    def _birth(self, table: ProcessTable) -> bytes | None:
        return table[self.pid][START_TICKS] if self.pid in table else None

    def tree(self, table: ProcessTable | None = None) -> Tree:
        """The engine reaps it, so its pid may be another's before we hear of that."""
        table = table or process_table()
        return Tree.at(self.pid, table) if self._birth(table) == self._born else Tree([])

    def needs_engine(self, table: ProcessTable) -> bool:
        """Docker's containers are root's, and its users are often not."""
        return self.is_frozen or not all(may_signal(member.pid) for member in self.tree(table).members)

    def aims(self, sig: int, *, first_only: bool = False) -> list[Aim]:
        table = process_table()
        if not (members := self.tree(table).members) or self.needs_engine(table):
            return []
        first = Aim(felt(sig, members[0], table), self.pid, only=self.pid)
        return [first] if first_only else [first, Aim(sig, self.pid)]

    async def signal_by_engine(self, sig: int) -> None:
        table = process_table()
        if not (members := self.tree(table).members):
            return
        try:
            if sig == signal.SIGSTOP and not self.is_frozen:
                await self._engine.output("pause", self._name)
                self.is_frozen = True
            elif sig == signal.SIGCONT and self.is_frozen:
                self.is_frozen = False
                await self._engine.output("unpause", self._name)
            elif sig not in (signal.SIGSTOP, signal.SIGCONT):
                await self._engine.output("kill", f"--signal={int(felt(sig, members[0], table))}", self._name)
        except Failure:
            state = (await self._engine.inspect("container", self._name))["State"]
            if self.tree().members and not (sig == signal.SIGCONT and not state["Paused"]):
                raise

    def signal(self, sig: int) -> None:
        async def by_engine() -> None:
            with suppress(Failure):  # who waits for its end sees that it is still there
                await self.signal_by_engine(sig)

        if not self.needs_engine(process_table()):
            Volley(self.aims(sig)).send()
        elif sig != signal.SIGKILL or not self._sending:
            self._sending.add(task := asyncio.ensure_future(by_engine()))
            task.add_done_callback(self._sending.discard)

    async def _follow(self, client: Process) -> None:
        lost_a_process = False
        while self._oom_counter and not client.exit:
            if lost_a_process := lost_a_process or ran_out_of_memory(self._oom_counter):
                self.signal(signal.SIGKILL)  # as a keeper does
            await client.wait_at_most(OOM_CHECK_S)
        exit = await client.wait()
        out_of_memory = self._oom_mark.exists()
        with suppress(Failure):
            out_of_memory |= (await self._engine.inspect("container", self._name))["State"]["OOMKilled"]
        if self.tree().members:  # the client has been ended, and without it nothing would be known of the container
            self.signal(signal.SIGKILL)
        # Podman tidies up after the container, in a process that must not be cut off.
        await asyncio.wait([client.gone], timeout=5)
        await client.stop(grace_s=0)
        code = -signal.SIGKILL if exit.code == 128 + signal.SIGKILL else exit.code
        self.note_exit(Exit(code, exit.elapsed_s, 0.0, 0, lost_a_process or (out_of_memory and code != 0)))

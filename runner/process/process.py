"""A command that runs on this machine, with all that it has started."""

from __future__ import annotations

import asyncio
import signal
import time
from abc import abstractmethod
from contextlib import suppress

from runner.process.command import Exit
from runner.process.started import Started
from runner.process.tree import ProcessTable, Tree
from runner.process.volley import Aim, Volley


class Local(Started):
    """Its processes can be seen in this machine's /proc."""

    total_cpu_s: float | None = None  # of the whole tree, once it is gone, if that is known

    @abstractmethod
    def tree(self, table: ProcessTable | None = None) -> Tree: ...

    @abstractmethod
    def aims(self, sig: int, *, first_only: bool = False) -> list[Aim]:
        """What a Volley needs to send `sig` to the whole tree, if any of it is left."""


class Process(Local):
    def __init__(self, pid: int, keeper: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(pid, asyncio.create_task(self._listen(reader, writer)))
        self.keeper = keeper

    def tree(self, table: ProcessTable | None = None) -> Tree:
        return Tree([]) if self.gone.done() else Tree.below(self.keeper, table)

    def aims(self, sig: int, *, first_only: bool = False) -> list[Aim]:
        if self.gone.done():
            return []
        if first_only:
            return [Aim(sig, self.keeper, only=self.pid)]
        return [Aim(sig, self.keeper, group=self.pid if self.exit is None else None)]

    def signal(self, sig: int) -> None:
        Volley(self.aims(sig)).send()

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError):
                async for line in reader:
                    word, *figures = line.decode().split()
                    if word == "exited":
                        code, elapsed_s, cpu_s, max_rss, oom = figures
                        used = float(elapsed_s), round(float(cpu_s), 6), int(max_rss)
                        self.note_exit(Exit(int(code), *used, out_of_memory=oom == "True"))
                    elif word == "gone":
                        self.total_cpu_s = round(float(figures[0]), 6)
                        break
        finally:
            writer.transport.abort()
            # Without its keeper a tree is killed, by the keeper as it goes or else by the reaper.
            self.note_exit(Exit(-signal.SIGKILL, time.monotonic() - self.started, 0.0, 0))

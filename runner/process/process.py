"""A running command, with all that it has started."""

import asyncio
import os
import signal
import time
from contextlib import suppress

from runner.process.command import Exit
from runner.process.tree import Tree

KILL_WAIT_S = 30.0  # KILL cannot be refused, but a process in disk I/O or freeing much memory dies slowly


class Process:
    """`exit` is that of the command itself. What it started may live on, until `gone` is done."""

    def __init__(self, pid: int, keeper: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.pid = pid
        self.keeper = keeper
        self.exit: Exit | None = None
        self.total_cpu_s: float | None = None  # of the whole tree, once it is gone
        self._started = time.monotonic()
        self._exited = asyncio.Event()
        self.gone = asyncio.create_task(self._listen(reader, writer))

    async def wait(self) -> Exit:
        await self._exited.wait()
        assert self.exit
        return self.exit

    def signal(self, sig: int) -> None:
        """Send `sig` once to every process of the tree."""
        if self.gone.done():
            return
        # The group goes first and in one call, so that a fault lands when the timeline says it did.
        grouped = self.exit is None
        if grouped:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, sig)
        done: set[int] = set()
        while pending := [member for member in Tree.below(self.keeper).members if member.pid not in done]:
            for member in pending:
                done.add(member.pid)
                if not (grouped and member.group == self.pid):
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(member.pid, sig)
            if sig != signal.SIGSTOP:  # which must also reach a child that was forked during the scan
                break

    async def stop(self, sig: int = 15, grace_s: float = 5.0) -> bool:
        """End the whole tree: `sig` (TERM), and KILL after `grace_s`. Gives whether it took that KILL."""
        try:
            if sig != signal.SIGKILL:
                self.signal(sig)
                self.signal(signal.SIGCONT)  # a paused process cannot act on the first
                await asyncio.wait([self.gone], timeout=grace_s)
            forced = sig != signal.SIGKILL and not self.gone.done()
        finally:
            self.signal(signal.SIGKILL)
        deadline = time.monotonic() + KILL_WAIT_S
        while not self.gone.done() and time.monotonic() < deadline:
            await asyncio.wait([self.gone], timeout=0.05)
            self.signal(signal.SIGKILL)
        return forced

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError):
                async for line in reader:
                    match line.decode().split():
                        case ["exited", code, elapsed_s, cpu_s, max_rss]:
                            self.exit = Exit(int(code), float(elapsed_s), round(float(cpu_s), 6), int(max_rss))
                            self._exited.set()
                        case ["gone", cpu_s]:
                            self.total_cpu_s = round(float(cpu_s), 6)
                            break
        finally:
            writer.transport.abort()
            # Without its keeper a tree is killed, by the keeper as it goes or else by the reaper.
            self.exit = self.exit or Exit(-signal.SIGKILL, time.monotonic() - self._started, 0.0, 0)
            self._exited.set()

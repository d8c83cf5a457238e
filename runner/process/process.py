"""A running command, with all that it has started."""

import asyncio
import signal
import time
from contextlib import suppress
from signal import SIGTERM

from runner.process.command import Exit
from runner.process.volley import Aim, Volley

KILL_WAIT_S = 30.0  # KILL cannot be refused, but a process in disk I/O or freeing much memory dies slowly


class Process:
    """`exit` is that of the command itself. What it started may live on, until `gone` is done."""

    def __init__(self, pid: int, keeper: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.pid = pid
        self.keeper = keeper
        self.exit: Exit | None = None
        self.total_cpu_s: float | None = None  # of the whole tree, once it is gone
        self.started = time.monotonic()
        self._exited = asyncio.Event()
        self.gone = asyncio.create_task(self._listen(reader, writer))

    async def wait(self) -> Exit:
        await self._exited.wait()
        assert self.exit
        return self.exit

    def aims(self, sig: int) -> list[Aim]:
        """What a Volley needs to send `sig` to the whole tree, if any of it is left."""
        if self.gone.done():
            return []
        return [Aim(sig, self.keeper, group=self.pid if self.exit is None else None)]

    def signal(self, sig: int) -> None:
        """Send `sig` once to every process of the tree."""
        Volley(self.aims(sig)).send()

    async def stop(self, sig: int = SIGTERM, grace_s: float = 5.0) -> bool:
        """End the whole tree: `sig`, and KILL after `grace_s`. Gives whether it took that KILL."""
        if sig != signal.SIGKILL:
            self.signal(sig)
            self.signal(signal.SIGCONT)  # a paused process cannot act on the first
        return await self.finish(sig, grace_s)

    async def finish(self, sig: int, grace_s: float) -> bool:
        """The rest of `stop`, once `sig` has been sent."""
        try:
            if sig != signal.SIGKILL:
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
            self.exit = self.exit or Exit(-signal.SIGKILL, time.monotonic() - self.started, 0.0, 0)
            self._exited.set()

"""A command that has been started, on this machine or on another."""

from __future__ import annotations

import asyncio
import signal
import time
from abc import ABC, abstractmethod
from signal import SIGTERM
from typing import TypeVar

from runner.process.command import Exit

KILL_WAIT_S = 30.0  # KILL cannot be refused, but a process in disk I/O or freeing much memory dies slowly


class Started(ABC):
    """`exit` is that of the command itself. What it started may live on, until `gone` is done."""

    def __init__(self, pid: int, gone: asyncio.Future[None]) -> None:
        self.pid, self.gone = pid, gone
        self.exit: Exit | None = None
        self.lost = False  # its machine can no longer be reached, so `exit` says nothing
        self.started = time.monotonic()
        self._exited = asyncio.Event()

    @abstractmethod
    def signal(self, sig: int) -> None:
        """Send `sig` once to every process of the tree."""

    def note_exit(self, exit: Exit) -> None:
        """The first word of it counts."""
        self.exit = self.exit or exit
        self._exited.set()

    async def wait(self) -> Exit:
        await self._exited.wait()
        assert self.exit
        return self.exit

    async def wait_at_most(self, limit_s: float) -> None:
        waiting = asyncio.ensure_future(self._exited.wait())
        try:
            await asyncio.wait([waiting], timeout=limit_s)
        finally:
            waiting.cancel()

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


AnyStarted = TypeVar("AnyStarted", bound=Started)

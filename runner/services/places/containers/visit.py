"""A step's command in a running container. No engine's `exec` passes a signal on, or can end what it has started."""

from __future__ import annotations

import asyncio
import signal
from contextlib import suppress

from runner.process.keeper import ProcessTable
from runner.process.process import Local, Process
from runner.process.tree import Tree
from runner.process.volley import Aim
from runner.results.failures import Failure
from runner.services.places.containers.engine import Engine

MARK = "RUNNER_STEP"  # the variable by which its processes are known
_SIGNAL_MARKED = 'for f in $(grep -ls "$1" /proc/[0-9]*/environ); do f=${f#/proc/}; kill -"$2" "${f%/*}" || :; done'


class Visit(Local):
    """A signal is sent from inside the container. If that has no `sh`, it goes to the engine's client."""

    def __init__(self, engine: Engine, container: str, client: Process, mark: str) -> None:
        self._engine, self._container, self._client, self._mark = engine, container, client, mark
        self._sending: dict[int, asyncio.Future[None]] = {}
        super().__init__(client.pid, asyncio.ensure_future(self._follow()))

    def tree(self, table: ProcessTable | None = None) -> Tree:
        return self._client.tree(table)

    def aims(self, sig: int, *, first_only: bool = False) -> list[Aim]:
        return self._client.aims(sig, first_only=first_only)

    def signal(self, sig: int) -> None:
        is_on_its_way = sig in self._sending and not self._sending[sig].done()
        if not self._client.gone.done() and not is_on_its_way:
            self._sending[sig] = asyncio.ensure_future(self._send(sig))

    async def _send(self, sig: int) -> None:
        with suppress(Failure):
            script = ["sh", "-c", _SIGNAL_MARKED, "sh", f"{MARK}={self._mark}", str(int(sig))]
            await self._engine.output("exec", self._container, *script)
            if sig != signal.SIGKILL:
                return
        self._client.signal(sig)

    async def _follow(self) -> None:
        self.note_exit(await self._client.wait())
        await self._client.gone
        if self._sending:  # a child may have outlived the signal
            await self._send(signal.SIGKILL)

"""Processes that end together, such as those of one cell."""

from __future__ import annotations

import asyncio

from runner.process.command import Command
from runner.process.process import Process
from runner.process.reaper import Reaper
from runner.process.started import AnyStarted, Started

GRACE_S = 2.0


class Group:
    def __init__(self, reaper: Reaper) -> None:
        self.reaper = reaper
        self._live: set[Started] = set()

    async def spawn(self, command: Command) -> Process:
        """Raises a Failure that says why, if the command cannot start."""
        return self.adopt(await self.reaper.spawn(self.prepared(command)))

    def prepared(self, command: Command) -> Command:
        """`command` as this group would start it, for one who starts it in another way."""
        return command

    def adopt(self, process: AnyStarted) -> AnyStarted:
        """Have a process that was started in another way end with the group."""
        self._live.add(process)
        process.gone.add_done_callback(lambda _: self._live.discard(process))
        return process

    async def close(self) -> None:
        """End all that was spawned, and all that they left running. The group can be used again."""
        await asyncio.gather(*(process.stop(grace_s=GRACE_S) for process in list(self._live)))

"""A profiler at work on one command's whole tree."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from runner.process.group import Group
from runner.process.profilers.base import Profiler
from runner.process.profilers.latecomers import Latecomers
from runner.process.profilers.recorder import Recorder
from runner.process.tree import Tree
from runner.results.failures import Failure
from runner.results.stacks import Stacks

LOOK_EVERY_S = 0.1
ATTEMPTS = 3  # a Python that is still starting cannot be sampled yet


class Sampler:
    def __init__(self, profiler: Profiler, keeper: int, env: Mapping[str, str], group: Group) -> None:
        self._profiler, self.keeper, self._env, self._group = profiler, keeper, env, group
        self._whole = Recorder(profiler, keeper, env, group)
        self._singles: list[Recorder] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Returns once it is sampling."""
        if self._profiler.misses_latecomers:
            self._tasks.append(asyncio.ensure_future(self._watch()))
        members = [member.pid for member in Tree.below(self.keeper).members]
        await self._whole.start(self._profiler.to_record(self.keeper, members, self._whole.data))

    async def _watch(self) -> None:
        latecomers = Latecomers(self.keeper)
        while True:
            self._tasks += [asyncio.ensure_future(self._record_one(pid)) for pid in latecomers.new()]
            await asyncio.sleep(LOOK_EVERY_S)

    async def _record_one(self, pid: int) -> None:
        for _ in range(ATTEMPTS):
            if pid not in (member.pid for member in Tree.below(self.keeper).members):
                return
            self._singles.append(recorder := Recorder(self._profiler, pid, self._env, self._group))
            with suppress(Failure):
                await recorder.start(self._profiler.to_record_one(pid, recorder.data))
                return

    def stop(self) -> None:
        """Take no more samples."""
        for task in self._tasks:
            task.cancel()
        for recorder in (self._whole, *self._singles):
            recorder.stop()

    async def stacks(self) -> Stacks:
        """After `stop`. A process that two recorders saw counts once, and the keeper not at all."""
        by_process = await self._whole.stacks()
        by_process.pop(self.keeper, None)
        for recorder in self._singles:
            with suppress(Failure):  # the process ended before it could be sampled
                seen = [each.get(recorder.pid, Stacks()) for each in (by_process, await recorder.stacks())]
                by_process[recorder.pid] = max(seen, key=lambda stacks: stacks.total())
        found = Stacks()
        for stacks in by_process.values():
            found.update(stacks)
        return found

    async def close(self) -> None:
        self.stop()
        await asyncio.gather(*(recorder.close() for recorder in (self._whole, *self._singles)))

"""One process of a profiler, from its start to its samples."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from runner.process.command import Command
from runner.process.group import Group
from runner.process.process import Process
from runner.process.profilers.base import Profiler
from runner.results.failures import Failure, tail
from runner.results.stacks import Stacks

START_WITHIN_S = 30
STOP_WITHIN_S = 60
PRINT_WITHIN_S = 600


class Recorder:
    """It has a keeper of its own, so what it uses counts in nobody's figures. Its files last until `close`."""

    def __init__(self, profiler: Profiler, pid: int, env: Mapping[str, str], group: Group) -> None:
        self._profiler, self.pid, self._group = profiler, pid, group
        self._env = {**env, **profiler.variables}
        self._held = ExitStack()
        # Not in the run folder: perf may copy a program's stack, with any secret on it.
        self._folder = Path(self._held.enter_context(tempfile.TemporaryDirectory(prefix="runner-")))
        self.data, self._log = self._folder / "data", self._folder / "log"
        self._processes: list[Process] = []

    async def start(self, arguments: Sequence[str]) -> None:
        """Returns once it is sampling."""
        orders = os.pipe()
        for end in orders:  # perf gives up if the pipe is closed
            self._held.callback(os.close, end)
        os.write(orders[1], self._profiler.orders)
        process = await self._spawn(arguments, self._log, orders[:1])
        try:
            async with asyncio.timeout(START_WITHIN_S):
                while self._profiler.sampling not in self._log.read_text(errors="replace"):
                    if process.exit:
                        raise self._failure(f"{process.exit} before it took a sample")
                    await asyncio.sleep(0.005)
        except TimeoutError:
            raise self._failure(f"did not begin within {START_WITHIN_S} s") from None

    def stop(self) -> None:
        for process in self._processes:
            process.signal(signal.SIGINT)

    async def stacks(self) -> dict[int, Stacks]:
        """By process, after `stop`. Raises a Failure if they are not all there."""
        if not self._processes:
            raise self._failure("did not start")
        await self._ended(self._processes[0], STOP_WITHIN_S, also_ok=-signal.SIGINT)
        if not self.data.exists() or not self.data.stat().st_size:  # it was stopped the moment it had begun
            return {}
        path = self.data
        if printing := self._profiler.to_print(self.data):
            path = self._folder / "printed"
            await self._ended(await self._spawn(printing, path), PRINT_WITHIN_S)
        try:
            return await asyncio.to_thread(self._profiler.read, path, self.pid)
        except (ValueError, LookupError, TypeError):
            raise self._failure("wrote something that cannot be read") from None

    async def close(self) -> None:
        with self._held:
            await asyncio.gather(*(process.stop(signal.SIGKILL) for process in self._processes))

    async def _spawn(self, arguments: Sequence[str], output: Path, fds: Sequence[int] = ()) -> Process:
        if not (program := self._profiler.program(self._env)):
            raise Failure(f"`profile` needs {self._profiler.absence}")
        command = Command([program, *arguments], self._folder, self._env, output, self._log, fds=fds)
        self._processes.append(await self._group.spawn(command))
        return self._processes[-1]

    async def _ended(self, process: Process, limit_s: float, also_ok: int = 0) -> None:
        try:
            exit = await asyncio.wait_for(process.wait(), limit_s)
        except TimeoutError:
            raise self._failure(f"did not give its samples within {limit_s} s") from None
        if exit.code not in (0, also_ok):
            raise self._failure(str(exit))

    def _failure(self, problem: str) -> Failure:
        return Failure(f"{self._profiler.name} {problem}", tail(self._log))

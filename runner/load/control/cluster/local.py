"""Dask processes on the runner's own machine: a run's scheduler, and the workers of `--cluster local`."""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence, Set
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from runner.load.control.cluster import commands
from runner.load.control.cluster.certificate import Certificate
from runner.load.control.cluster.pool import Door
from runner.process.command import Command
from runner.process.group import Group
from runner.process.process import Process
from runner.process.reaper import Reaper
from runner.results.failures import SetupFailure, tail

LOOPBACK = "127.0.0.1"
START_S = 120.0

# These override the user's Dask configuration, which was written for other work.
SETTINGS = {
    "DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH": "1",  # or it keeps the last 1,000 batches of histograms
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__LOG_LENGTH": "10",
    "DASK_DISTRIBUTED__SCHEDULER__REUSE_BROADCAST_COMM": "True",
    "DASK_DISTRIBUTED__SCHEDULER__IDLE_TIMEOUT": "None",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
# Each second's reports pass through the scheduler in large buffers. Left to adapt, glibc serves those from its heaps,
# which then keep the size of the largest burst. Workers do not get this, since their generators would inherit it.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "65536"}


class Scheduler:
    """It demands the run's certificate on loopback too, where any other user of the machine could send it code."""

    door: Door
    process: Process

    def __init__(self, group: Group, folder: Path, env: Mapping[str, str]) -> None:
        self.certificate = Certificate.make()
        self.folder = folder
        self._group = group
        self._env = {**env, **SETTINGS, "DASK_TEMPORARY_DIRECTORY": str(folder)}

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    async def spawn(self, name: str, arguments: Sequence[str], **env: str) -> Process:
        argv = [sys.executable, "-m", "dask", *arguments]
        return await self._group.spawn(Command(argv, self.folder, self._env | env, self.log(name)))

    async def start(self, host: str, port: int) -> None:
        self.certificate.write(self.folder)
        announce = self.folder / "scheduler.json"
        arguments = commands.scheduler(host, port, self.folder, announce)
        self.process = process = await self.spawn("scheduler", arguments, **ALLOCATOR)
        with suppress(TimeoutError):
            async with asyncio.timeout(START_S):
                while process.exit is None:
                    with suppress(FileNotFoundError, json.JSONDecodeError):
                        cert, key = (str(self.folder / name) for name in self.certificate.files)
                        self.door = Door(json.loads(announce.read_bytes())["address"], cert, cert, key)
                        return
                    await asyncio.sleep(0.05)
        problem = process.exit or f"did not start in {START_S:g} s"
        raise SetupFailure(f"the Dask scheduler on {host} {problem}", tail(self.log("scheduler")))


@asynccontextmanager
async def own_scheduler(reaper: Reaper, env: Mapping[str, str], host: str, port: int = 0) -> AsyncIterator[Scheduler]:
    with tempfile.TemporaryDirectory(prefix="runner-cluster-", ignore_cleanup_errors=True) as folder:
        group = Group(reaper)
        try:
            scheduler = Scheduler(group, Path(folder), env)
            await scheduler.start(host, port)
            yield scheduler
        finally:
            await group.close()


class LocalPool:
    def __init__(self, scheduler: Scheduler) -> None:
        self.door = scheduler.door
        self._scheduler = scheduler
        self._workers: dict[str, Process] = {}

    async def supply(self, count: int, joined: Set[str]) -> str:
        for name, process in self._workers.items():
            if process.exit and name not in joined:
                raise SetupFailure(f"the Dask worker {name} {process.exit}", tail(self._scheduler.log(name)))
        for _ in range(count - sum(process.exit is None for process in self._workers.values())):
            name = f"local-{len(self._workers) + 1}"
            arguments = commands.worker(self.door.address, LOOPBACK, name, self._scheduler.folder)
            self._workers[name] = await self._scheduler.spawn(name, arguments)
        return "they are still starting"

    async def fate(self, name: str) -> str | None:
        ended = self._workers[name].exit
        return f"its Dask worker {ended}" if ended else None

"""An instance that an agent holds. What it writes arrives in the run folder, as a local instance's does."""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from runner.process.command import Command, Exit
from runner.process.group import Group
from runner.process.started import Started
from runner.process.tree import TreeReading
from runner.results.failures import Failure
from runner.services.places.host import Host, HostLost
from runner.services.places.terms import Terms
from runner.services.places.wire import CHUNK_BYTES, Message


class AwayProcess(Started):
    """`pid` is the one that it has there. If its host is lost it counts as gone, and `lost` says so."""

    def __init__(self, link: Host, files: Sequence[Path], on_usage: Callable[[dict[str, float]], None]) -> None:
        super().__init__(0, asyncio.get_running_loop().create_future())
        self._link, self._files, self._on_usage = link, files, on_usage
        self.handle = next(link.numbers)
        link.listeners[self.handle] = self
        for path in files:
            path.touch()

    def signal(self, sig: int) -> None:
        if not self.gone.done():
            self._link.post("signal", handle=self.handle, number=sig)

    def event(self, message: Message, data: bytes) -> None:
        if message["event"] == "output":
            # A full disk is found by the run's own watch, which then makes the cell INVALID.
            with suppress(OSError), self._files[message["stream"]].open("ab") as file:
                file.write(data)
        elif message["event"] == "exited":
            self.note_exit(Exit(**message["exit"]))
        else:
            if message["usage"]:
                self._on_usage(message["usage"])
            self.forget()

    def lose(self) -> None:
        self.lost = self.exit is None
        self.forget()

    def forget(self) -> None:
        self._link.listeners.pop(self.handle, None)
        self.note_exit(Exit(-signal.SIGKILL, 0.0, 0.0, 0))
        if not self.gone.done():
            self.gone.set_result(None)


class Away:
    """`on_lost` hears of the host's loss, from the first time that the instance needs it until `close`."""

    def __init__(self, link: Host, host: str, home: Path, terms: Terms, on_lost: Callable[[Failure], None]) -> None:
        self.link, self.host, self.dir, self.machine = link, host, home, link.name
        self.key = next(link.numbers)
        self.process: AwayProcess | None = None
        self.is_container = terms.container is not None
        self._terms, self._on_lost = terms, on_lost
        self._opening: asyncio.Task[None] | None = None
        self._is_open = False
        self._figures: dict[str, float] = {"cpu_s": 0.0, "max_rss_bytes": 0}

    async def _open(self) -> None:
        async def open_there() -> None:
            await self.link.request("open", key=self.key, home=str(self.dir), terms=self._terms.record())
            self.link.watchers.append(self._on_lost)
            self._is_open = True

        self._opening = self._opening or asyncio.ensure_future(open_there())
        await asyncio.shield(self._opening)

    async def taken(self, ports: Sequence[int]) -> list[int]:
        return list(await self.link.request("taken", ports=ports)) if ports else []

    async def served(self, ports: Sequence[int]) -> list[int]:
        return list(await self.link.request("served", ports=ports)) if ports else []

    async def launch(self, command: Command, processes: Group) -> AwayProcess:
        self.process = await self._spawn(command, processes, is_instance=True)
        return self.process

    async def spawn(self, command: Command, processes: Group) -> AwayProcess:
        return await self._spawn(command, processes, is_instance=False)

    async def _spawn(self, command: Command, processes: Group, *, is_instance: bool) -> AwayProcess:
        await self._open()
        files = [command.stdout, command.stderr] if command.stderr else [command.stdout]
        process = AwayProcess(self.link, files, self._figures.update)
        written: Message = {"argv": command.argv, "cwd": str(command.cwd), "cpus": command.cpus, "streams": len(files)}
        written |= {"is_script": command.is_script, "names_cwd": command.names_cwd, "on_host": command.on_host}
        written["changes"] = _changes(command)
        try:
            if command.stdin:
                await self._send_input(process.handle, command.stdin)
            process.pid = await self.link.request(
                "spawn", key=self.key, handle=process.handle, is_instance=is_instance, command=written
            )
        except BaseException:
            process.signal(signal.SIGKILL)  # the step may have been cut off while the request was on its way
            process.forget()
            raise
        if self.machine:
            self.link.pids.add(process.pid)
        return processes.adopt(process)

    async def _send_input(self, handle: int, given: Path | IO[bytes]) -> None:
        with given.open("rb") if isinstance(given, Path) else nullcontext(given) as file:
            while parts := list(filter(None, (file.read(CHUNK_BYTES) for _ in range(16)))):
                await asyncio.gather(*(self.link.answer("input", part, handle=handle) for part in parts))

    async def settle(self) -> None:
        """An exit that is still on its way is found out by the request that would have caused one."""
        if self.link.lost and self._is_open:
            raise HostLost(self.link.lost)

    async def catch_up(self) -> None:
        if (process := self.process) and not process.gone.done():
            found = await self.link.request("catch_up", key=self.key)
            self._figures.update(found["usage"])
            if found["exit"]:
                process.note_exit(Exit(**found["exit"]))
        await self.settle()

    async def read(self) -> TreeReading:
        return TreeReading(**await self.link.request("read", key=self.key))

    def restart_count(self) -> None:
        self._figures.update(cpu_s=0.0, max_rss_bytes=0)
        self.link.post("restart_count", key=self.key)

    def figures(self) -> dict[str, float]:
        return dict(self._figures)

    async def empty(self) -> None:
        await self._open()
        await self.link.request("empty", key=self.key)

    async def close(self) -> None:
        if self._opening:
            await asyncio.gather(self._opening, return_exceptions=True)
        if self._is_open:
            try:
                await self.link.request("close", key=self.key)
            finally:
                self._is_open = False
                self.link.watchers.remove(self._on_lost)


def _changes(command: Command) -> dict[str, str | None]:
    """What the scenario did to the environment. The rest is the host's own, and the runner's stays here."""
    names = {*os.environ, *command.env}
    differing = {name: command.env.get(name) for name in names if command.env.get(name) != os.environ.get(name)}
    return differing | dict(command.changes)

"""The runner's end of a fork server, which starts a Python program in milliseconds. forking.py is the other end."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from runner.process.command import Command, module_argv
from runner.process.process import Process
from runner.process.reaper import Reaper, SpawnError, spawn_through


@dataclass(frozen=True)
class _Startup:
    """What an interpreter reads as it starts, and a copy therefore cannot be given later."""

    module: str
    env: frozenset[tuple[str, str]]
    cwd: Path | None  # only when a relative PYTHONPATH makes it matter

    @classmethod
    def of(cls, command: Command) -> "_Startup":
        search_path = command.env.get("PYTHONPATH")
        relative = search_path and not all(map(os.path.isabs, search_path.split(os.pathsep)))
        return cls(command.argv[-1], frozenset(command.env.items()), command.cwd if relative else None)


@dataclass(frozen=True)
class _Server:
    process: Process
    control: socket.socket


class ForkServers:
    """Starts a server when one is first needed, and again if it has died. Servers are the reaper's children."""

    def __init__(self, reaper: Reaper) -> None:
        self._reaper = reaper
        self._current: dict[_Startup, _Server] = {}
        self._started: list[_Server] = []
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._started:
            server.control.close()
        await asyncio.gather(*(server.process.stop(signal.SIGKILL) for server in self._started))

    async def spawn(self, command: Command, preload: Sequence[str] = (), *, copy_pages: bool = True) -> Process:
        """As `Reaper.spawn`, for a command whose words are from `module_argv`.

        `preload` names modules for the server to import first, and `module:function`s for it to call. What they
        leave in memory is in every later copy. With `copy_pages` the copy takes its own pages of that memory before it
        runs, which makes it start later and then run without page faults. Without it, what is first preloaded now stays
        shared in later copies too, so that they do not start later for it.
        """
        try:
            server = await self._server_for(command)
            return await spawn_through(server.control, command, json.dumps([list(preload), copy_pages]).encode())
        except SpawnError:
            # A plain start either works, or fails in a way that names the cause in the command's own log.
            return await self._reaper.spawn(command)

    async def _server_for(self, command: Command) -> _Server:
        startup = _Startup.of(command)
        async with self._starting:
            server = self._current.get(startup)
            if server is None or server.process.exit:
                server = self._current[startup] = await self._start(startup, command)
                self._started.append(server)
            return server

    async def _start(self, startup: _Startup, command: Command) -> _Server:
        argv = [*module_argv("runner.process.forking"), startup.module]
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            try:
                program = Command(argv, startup.cwd or Path("/"), command.env, Path(os.devnull), fds=[theirs.fileno()])
                return _Server(await self._reaper.spawn(program), ours)
            except BaseException:
                ours.close()
                raise

"""The hosts of one run."""

import asyncio
import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Self

from runner.process.reaper import Reaper
from runner.services.places import ssh
from runner.services.places.host import Host
from runner.services.places.ssh import Destination

Write = Callable[..., None]  # takes an event for the journal, by its name and its fields


class Hosts:
    """The journal is told where an agent has its files, so that `runner cleanup` can find what one has left."""

    def __init__(
        self, reaper: Reaper, env: Mapping[str, str], write: Write = lambda *_, **__: None, run: str = ""
    ) -> None:
        self._reaper, self._env, self._write, self._run = reaper, env, write, run
        self._hosts: dict[Destination, Host] = {}
        self._names: dict[Destination, str] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(host.close() for host in self._hosts.values()))

    def get(self, destination: Destination) -> Host:
        if destination not in self._hosts:
            self._hosts[destination] = Host(
                destination, self._reaper, self._env, self._opened, self._cleaned, self._run
            )
        return self._hosts[destination]

    def name_of(self, destination: Destination) -> str:
        if destination not in self._names:
            self._names[destination] = ssh.hostname(destination, self._env)
        return self._names[destination]

    def host_of(self, pid: int) -> str | None:
        """The host on which the run has had a process of this id, which means another process here."""
        return next((host.name for host in self._hosts.values() if pid in host.pids), None)

    def holding(self, path: Path) -> Host | None:
        """The other host on which this path lies in the run's folder, as each instance's `dir` does."""
        spellings = (path, Path(os.path.abspath(path)))
        remote = (host for host in self._hosts.values() if host.name)
        return next((host for host in remote if any(each.is_relative_to(host.root) for each in spellings)), None)

    def _opened(self, host: Host) -> None:
        more = {"engines": host.engines, "machine": platform.node()}
        self._write("host_opened", root=str(host.root), destination=asdict(host.destination), **more)

    def _cleaned(self, host: Host) -> None:
        self._write("host_cleaned", root=str(host.root))

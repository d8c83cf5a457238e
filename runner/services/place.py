"""Where an instance lives: what starts its processes, and the address at which others reach it."""

from typing import Protocol

from runner.process import ports
from runner.process.command import Command
from runner.process.group import Group
from runner.process.process import Process

LOOPBACK = "127.0.0.1"


class Place(Protocol):
    @property
    def host(self) -> str:
        """What expressions read as `self.host`. It is known before anything starts."""

    def is_free(self, port: int) -> bool:
        """Whether the instance, which is down, could take `port` now."""

    def is_served(self, port: int) -> bool:
        """Whether something else accepts connections at `port` there."""

    async def spawn(self, command: Command, processes: Group) -> Process:
        """Start a command there, to end with `processes` at the latest. Signals and usage go through the result."""


class Here:
    """Beside the runner, on its loopback."""

    host = LOOPBACK

    def is_free(self, port: int) -> bool:
        return ports.is_free(port)

    def is_served(self, port: int) -> bool:
        return ports.is_served(port)

    async def spawn(self, command: Command, processes: Group) -> Process:
        return await processes.spawn(command)
